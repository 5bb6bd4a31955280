"""The PyTorch side of `benchmarks.model_metrics`, which runs this file in the peer's Python."""

import json
import sys
import time
from pathlib import Path

sys.modules["timm"] = None  # Where it is installed, transformers imports it for nothing.

import torch  # noqa: E402
import transformers  # noqa: E402

ROBERTA = "FacebookAI/roberta-base"


def make_deberta(folder):
    """Random weights in the sizes and the file format of `microsoft/deberta-xlarge-mnli`."""
    config = transformers.DebertaConfig(
        hidden_size=1024,
        intermediate_size=4096,
        num_hidden_layers=48,
        num_attention_heads=16,
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        position_biased_input=False,
    )
    with transformers.modeling_utils.no_init_weights():
        network = transformers.DebertaForSequenceClassification(config)
    for name, weight in network.named_parameters():
        torch.nn.init.normal_(weight, float(name.endswith("LayerNorm.weight")), 0.02)
    network.save_pretrained(folder, safe_serialization=False)
    Path(folder, "tokenizer_config.json").write_text('{"do_lower_case": false}', "utf-8")
    tokenizer = transformers.RobertaTokenizer.from_pretrained(ROBERTA)
    tokenizer.save_vocabulary(folder)
    names = {
        "<s>": "[PAD]",
        "<pad>": "[CLS]",
        "</s>": "[SEP]",
        "<unk>": "[UNK]",
        "<mask>": "[MASK]",
    }
    vocabulary = {names.get(token, token): id for token, id in tokenizer.get_vocab().items()}
    Path(folder, "vocab.json").write_text(json.dumps(vocabulary), "utf-8")


def make_alignscore(folder):
    """RoBERTa-base with a random pooler and head, as AlignScore's checkpoint holds them."""
    Path(folder).mkdir(parents=True)
    torch.save({"state_dict": _alignment_network().state_dict()}, Path(folder, "alignscore.ckpt"))


def bertscore(candidates, references, model, layer):
    """The package with its defaults, and the idf of the references."""
    from bert_score import BERTScorer

    candidates, references = _read(candidates), _read(references)
    scorer = BERTScorer(model_type=model, num_layers=int(layer), idf=True, idf_sents=references)
    started = time.perf_counter()
    _report(scorer.score(candidates, references)[2].mean(), started)


@torch.no_grad()
def alignscore(candidates, references, folder):
    """One pair a call, padded to 512 tokens, as in the original. Its unused heads are left out.

    Each reference must have fewer than 350 words, so that it is a single chunk.
    """
    from nltk import sent_tokenize

    network, tokenizer = _alignment_network(), transformers.AutoTokenizer.from_pretrained(ROBERTA)
    network.load_state_dict(torch.load(Path(folder, "alignscore.ckpt"))["state_dict"])
    scores, started = [], time.perf_counter()
    for candidate, reference in zip(_read(candidates), _read(references), strict=True):
        sentences = sent_tokenize(candidate)
        chunks = [" ".join(sent_tokenize(reference))] * len(sentences)
        padding = {"padding": "max_length", "max_length": 512, "truncation": "only_first"}
        inputs = tokenizer(chunks, sentences, return_tensors="pt", **padding)
        logits = network.tri_layer(network.base_model(**inputs).pooler_output)
        scores.append(logits.softmax(dim=1)[:, 0].mean())
    _report(torch.stack(scores).mean(), started)


def _alignment_network():
    encoder = transformers.RobertaModel.from_pretrained(ROBERTA)
    return torch.nn.ModuleDict({"base_model": encoder, "tri_layer": torch.nn.Linear(768, 3)}).eval()


def _read(path):
    return [line.partition("\t")[2] for line in Path(path).read_text("utf-8").split("\n")]


def _report(mean, started):
    print(json.dumps({"mean": float(mean), "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    globals()[sys.argv[1]](*sys.argv[2:])
