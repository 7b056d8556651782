"""How good are your model's predictions, really?"""
