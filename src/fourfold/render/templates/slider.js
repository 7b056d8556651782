for (const slider of document.querySelectorAll(".slider")) {
  const steps = JSON.parse(slider.querySelector("script").textContent);
  const range = slider.querySelector("input");
  const stops = slider.querySelectorAll("button");

  const show = () => {
    for (const field of slider.querySelectorAll("[data-field]")) {
      field.textContent = steps[field.dataset.field][range.value];
    }
    for (const stop of stops) stop.setAttribute("aria-pressed", stop.value === range.value);
    range.setAttribute("aria-valuetext", steps.threshold[range.value]);
  };

  range.addEventListener("input", show);
  for (const stop of stops) {
    stop.addEventListener("click", () => {
      range.value = stop.value;
      show();
    });
  }
  show();
  slider.hidden = false;
}
