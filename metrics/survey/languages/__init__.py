"""How a model's survey answers change with the language of the prompts."""
