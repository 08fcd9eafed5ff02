"""Several secret pictures in one cover, from training to every interface."""

import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

import stego
from stego.lab.nets.base import Nets
from stego.lab.nets.hinet import HiNetSettings
from stego.lab.tasks.pictures import PictureTask

from helpers import metric_lines, model_of, photo, psnr, same_pixels, tiny_settings, train_command


class Hnet(nn.Module):
    """Puts three bits of each of two secrets under the cover's highest two."""

    def __init__(self):
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(()))

    def forward(self, covers, secrets):
        first, second = (secrets * 255).round().div(32).floor().chunk(2, dim=1)
        kept = (covers * 255).round().div(64).floor()
        return (64 * kept + 8 * first + second) / 255 + 0 * self.unused


class Rnet(nn.Module):
    secrets = 2

    def forward(self, images):
        levels = (images * 255).round()
        return (32 * torch.cat([levels.div(8).floor() % 8, levels % 8], dim=1) + 16) / 255


@pytest.fixture
def model():
    return model_of(Nets(Hnet(), Rnet()))


@pytest.mark.filterwarnings("ignore:.*read back")
def test_each_secret_comes_back_in_its_place(model):
    secrets = [photo(1), photo(2)]
    revealed = model.reveal(model.hide(photo(0), secrets, survive="none"))
    assert isinstance(revealed, list)
    assert all(psnr(*pair) > 27 for pair in zip(revealed, secrets, strict=True))


@pytest.mark.parametrize("count", [1, 3])
def test_another_number_of_secrets_is_refused(model, count):
    with pytest.raises(stego.InputError, match="2 pictures"):
        model.hide(photo(0), [photo(1)] * count)


def test_a_model_of_one_secret_refuses_two():
    for name in ("picture", "mark", "file", "lsb", None):
        with pytest.raises(stego.InputError, match="hides 1 picture in a cover, not 2"):
            stego.hide(photo(0, (256, 256)), [photo(1), photo(2)], model=name)


def test_a_batch_takes_one_list_for_all_covers_or_one_each(model):
    covers, secrets = [photo(0), photo(3)], [photo(1), photo(2)]
    for_all = model.hide_many(covers, secrets, survive="none")
    one_each = model.hide_many(covers, [secrets, secrets[::-1]], survive="none")
    assert same_pixels(for_all[0], one_each[0])
    assert psnr(model.reveal(for_all[1])[0], secrets[0]) > 27
    assert psnr(model.reveal(one_each[1])[0], secrets[1]) > 27


def test_scores_are_of_each_secret_and_their_mean(model, photos):
    result = stego.score(model, photos, "none", size=32, metrics="mae")
    figures = result["attacks"]["none"]
    assert result["secrets"] == 2
    assert min(figures["psnr_1"], figures["psnr_2"]) > 27
    assert figures["psnr"] == pytest.approx((figures["psnr_1"] + figures["psnr_2"]) / 2)
    assert figures["mae"] == pytest.approx(8, abs=1)


def test_exported_secrets_are_the_next_two_photos(model, photos):
    stego.export_pictures(model, photos, "out", attacks="none", size=32)
    folders = sorted(each for each in Path("out").iterdir() if each.is_dir())
    for number in (1, 2):
        secret = Image.open(folders[0] / f"secret_{number}.png")
        assert same_pixels(secret, Image.open(folders[number] / "cover.png"))
        assert psnr(Image.open(folders[0] / f"revealed_{number}_none.png"), secret) > 27


def test_the_secrets_of_a_training_cover_differ():
    sampled = torch.arange(4.0).view(4, 1, 1, 1).expand(4, 3, 1, 1)
    stacked = PictureTask(Nets(Hnet(), Rnet())).as_hnet_takes(sampled)
    assert stacked[:, ::3].flatten(1).tolist() == [[0, 1], [1, 2], [2, 3], [3, 0]]


def test_hinet_is_still_invertible():
    net = HiNetSettings(blocks=2, secrets=3).build().hnet.net
    for weight in net.parameters():
        nn.init.normal_(weight, std=0.02)
    covers, secrets = torch.rand(1, 3, 8, 8), torch.rand(1, 9, 8, 8)
    torch.testing.assert_close(net.inverse(*net(covers, secrets)), (covers, secrets))


def test_own_nets_are_trained_and_validated(photos):
    overrides = {"data.batch_size": 3, "train.val_attack": "none"}
    stego.fit(tiny_settings(photos, "run", overrides), hnet=Hnet(), rnet=Rnet())
    secret = metric_lines("run", "val")[-1]["secret"]
    assert min(secret["psnr_1"], secret["psnr_2"]) > 27


def test_a_batch_too_small_for_the_secrets_is_refused(refused, photos):
    command = train_command(photos, {"model.secrets": 2, "data.batch_size": 2})
    assert "data.batch_size should be at least 3 for 2 secrets" in refused(*command)


@pytest.mark.slow
def test_a_run_goes_through_every_command(cli, photos):
    command = train_command(photos, {"model.secrets": 2, "data.batch_size": 3, "out_dir": "run"})
    assert cli(*command).status == 0
    scoring = ["--images", photos, "--size", 32, "--attack", "none"]
    status, out, _ = cli(
        "evaluate", "--checkpoint", "run", *scoring, "--csv", "r.csv", "-o", "paper"
    )
    assert (status, "secret 2" in out) == (0, True)
    assert "psnr_2" in Path("r.csv").read_text()
    assert cli("report", "run", "-o", "report.html").status == 0
    assert cli("export", "onnx", "--checkpoint", "run", "-o", "onnx").status == 0
    in_torch, in_onnx = (stego.load(name).reveal(photo(0)) for name in ("run", "onnx"))
    assert all(psnr(*pair) > 50 for pair in zip(in_torch, in_onnx, strict=True))


def test_the_commands_take_and_save_each_secret(cli, unregister):
    stego.register_model("bitplanes")(lambda: (Hnet(), Rnet()))
    Path("nets.yaml").write_text("model: {kind: bitplanes}")
    torch.save({"hnet.unused": torch.zeros(())}, "nets.pt")
    assert cli("import", "nets.pt", "--config", "nets.yaml", "-o", "w.safetensors").status == 0
    for number in range(3):
        photo(number).save(f"{number}.png")
    model, secrets = ["--model", "w.safetensors"], ["--secret", "1.png", "--secret", "2.png"]
    assert cli("hide", "0.png", *secrets, *model, "--survive", "none", "-o", "c.png").status == 0
    status, out, _ = cli("reveal", "c.png", *model, "-o", "out/", "--json", "-")
    [file] = json.loads(out)["files"]
    saved = [Image.open(secret["output"]) for secret in file["secrets"]]
    assert status == 0
    assert all(psnr(*pair) > 27 for pair in zip(saved, [photo(1), photo(2)], strict=True))
