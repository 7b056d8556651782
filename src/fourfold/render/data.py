"""The report for programs."""

from fourfold.render.exports import to_dict, to_json, to_table

__all__ = ["to_dict", "to_json", "to_table"]
