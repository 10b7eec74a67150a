import json

import numpy as np
import pytest
import torch

from grideguard.backbone.loading import load_pretrained
from grideguard.errors import ModelError
from grideguard_training.experiments import surprisal, tuned_lens
from grideguard_training.experiments.subject import Subject
from tests import tiny

IDS = np.random.default_rng(0).integers(512, size=80)


@pytest.mark.parametrize("architecture", tiny.CONFIGS)
def test_surprisal_logits_and_final_norm_are_the_models_own(architecture, tmp_path):
    folder = str(tiny.save_model(tmp_path, architecture))
    subject, ids = Subject(load_pretrained(folder), torch.device("cpu")), torch.tensor(IDS)[None]
    normed = []
    subject.final_norm.register_forward_hook(lambda _, __, output: normed.append(output))
    output = load_pretrained(folder).model(ids, labels=ids, output_hidden_states=True)
    found, logits = surprisal.measure(subject, IDS), output.logits[0].double()
    cloud = subject.logit_cloud(subject.states(IDS)[-1])
    assert found["surprisal"].item() == pytest.approx(output.loss.item(), rel=1e-5)
    assert found["entropy"].item() == pytest.approx(
        torch.distributions.Categorical(logits=logits[:-1]).entropy().mean().item()
    )
    torch.testing.assert_close(torch.pdist(cloud), torch.pdist(logits), rtol=1e-4, atol=0)
    torch.testing.assert_close(normed[0], output.hidden_states[-1])


def test_training_learns_to_undo_a_change_of_basis(subject):
    torch.manual_seed(0)
    final = torch.randn(600, 32)
    earlier = [final @ torch.linalg.qr(torch.randn(32, 32)).Q * scale + scale for scale in (0.1, 1, 100)]
    seen, unseen = torch.stack([*earlier, subject.final_norm(final)]).split(500, dim=1)
    target = subject.log_probabilities(unseen[-1])

    def loss(translators):
        return tuned_lens.divergence(target, tuned_lens.predict(subject, unseen[:-1], *translators))

    short, long = (tuned_lens.train(subject, seen, steps, positions=64, seed=0) for steps in (1, 60))
    assert (loss(short) < 0.05 * loss(map(torch.zeros_like, short))).all()
    assert (loss(long) < 0.5 * loss(short)).all()


def publish(folder, layers=4, name="someone/tiny"):
    """A lens as the tuned-lens library saves one. Translator i has every bias equal to i."""
    translators = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(layers))
    for index, translator in enumerate(translators):
        torch.nn.init.constant_(translator.bias, index)
    torch.save(translators.state_dict(), folder / "params.pt")
    config = {"base_model_name_or_path": name, "d_model": 32, "num_hidden_layers": layers, "bias": True}
    (folder / "config.json").write_text(json.dumps(config))
    return translators


def test_a_published_translator_reads_the_hidden_state_of_its_number(subject, tmp_path):
    translators, states = publish(tmp_path), subject.states(IDS)
    predicted = tuned_lens.predict(
        subject, torch.stack(states[:-1]), *tuned_lens.load(str(tmp_path), subject)
    )
    with torch.no_grad():
        expected = subject.log_probabilities(subject.final_norm(states[1] + translators[2](states[1])))
    torch.testing.assert_close(predicted[1], expected)


def test_a_hub_lens_is_found_by_the_models_name_and_must_be_its_own(subject, tmp_path, monkeypatch):
    asked = []

    def download(repository, file, repo_type):
        asked.append((repository, file, repo_type))
        return tmp_path / file.rpartition("/")[2]

    monkeypatch.setattr(tuned_lens, "hf_hub_download", download)
    monkeypatch.setattr(subject.backbone, "name", "openai-community/gpt2")
    monkeypatch.setattr(subject.backbone, "revision", "abc")
    publish(tmp_path, name="gpt2")
    assert tuned_lens.load("hub", subject).bias[:, 0].tolist() == [1, 2, 3]
    assert asked[-1] == ("AlignmentResearch/tuned-lens", "lens/gpt2/params.pt", "space")
    publish(tmp_path, name="facebook/opt-125m")
    with pytest.raises(ModelError, match="is for facebook/opt-125m"):
        tuned_lens.load("hub", subject)


def test_a_lens_of_another_shape_or_a_damaged_one_is_refused(subject, tmp_path):
    publish(tmp_path, layers=6)
    with pytest.raises(ModelError, match="6 layers of 32"):
        tuned_lens.load(str(tmp_path), subject)
    publish(tmp_path)
    (tmp_path / "params.pt").write_bytes(b"cut off")
    with pytest.raises(ModelError, match="--lens train"):
        tuned_lens.load(str(tmp_path), subject)
