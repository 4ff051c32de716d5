"""Writes a Llama-shaped checkpoint with SmolLM2's tokenizer as a GGUF file, for llama-server."""

import json

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer


def write_gguf(model_id, path, use_float16=False):
    """Convert the Hub model `model_id` and return `path`. With `use_float16`, matrices are stored in float16."""
    model = AutoModelForCausalLM.from_pretrained(model_id, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(model_id)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)

    special_tokens = set(tokenizer.added_tokens_decoder)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))))
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL
            for token in range(len(tokenizer))
        ]
    )
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for parameter_name, parameter in model.named_parameters():
        weight = parameter.detach()
        # RoPE pairs adjacent rows in llama.cpp, but the two halves of each head in transformers.
        if "q_proj" in parameter_name or "k_proj" in parameter_name:
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        weight = weight.half() if use_float16 and weight.ndim > 1 else weight
        writer.add_tensor(tensor_names.get_name(parameter_name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
