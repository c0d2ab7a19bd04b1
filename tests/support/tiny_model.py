"""Cuts SmolLM2-135M-Instruct (Hugging Face, Apache-2.0) down to one layer, as a GGUF file.

It writes nonsense, but it is fast, and its tokenizer and chat template are real.
"""

import json
import struct
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_model(path):
    config = json.loads(_download("config.json"))
    scratch = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(scratch, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for source_name, weights in _tensors(_download("model.safetensors")):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None:  # a later layer
            continue
        if count := heads.get(name.split(".")[-2]):
            weights = _interleave_halves(weights, count)
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    scratch.replace(path)


def _download(name):
    return Path(hf_hub_download(SOURCE, name)).read_bytes()


def _describe_network(writer, config):
    writer.add_block_count(1)
    writer.add_context_length(16_384)  # room for 10,000 tokens in and 1,000 out
    for add, key in (
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])


def _describe_tokenizer(writer, config):
    tokenizer = json.loads(_download("tokenizer.json"))
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges(merges if isinstance(merges[0], str) else list(map(" ".join, merges)))
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(_download("tokenizer_config.json"))["chat_template"])


def _tensors(content):
    """Reads a safetensors file of bfloat16, which is the upper half of a float32."""
    (header_size,) = struct.unpack_from("<Q", content)
    index = json.loads(content[8 : 8 + header_size])
    index.pop("__metadata__", None)
    for name, entry in index.items():
        offset = 8 + header_size + entry["data_offsets"][0]
        upper = numpy.frombuffer(content, "<u2", numpy.prod(entry["shape"]), offset)
        halves = numpy.stack([numpy.zeros_like(upper), upper], axis=1)
        yield name, halves.view("<f4").reshape(entry["shape"])


def _interleave_halves(weights, heads):
    """llama.cpp rotates neighbouring rows, where the source pairs a head's two halves."""
    order = numpy.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1)
    return weights[order.ravel()]
