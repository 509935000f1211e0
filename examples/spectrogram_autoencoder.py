"""Train Kaardal's spectrogram autoencoder on speech, try it on music, and listen to the result.

python examples/spectrogram_autoencoder.py SPEECH MUSIC OUT --steps 2000
"""

import argparse
from pathlib import Path

import soundfile

from streamcodec.errors import StreamcodecError
from streamcodec.measure.snr import mean_snr_db
from streamcodec.training.spectrogram.features import RATE, Analysis, Scaling, join_recordings
from streamcodec.training.spectrogram.network import cut_samples
from streamcodec.training.spectrogram.report import Reconstruction, plot_samples
from streamcodec.training.spectrogram.train import Recipe, split, train_autoencoder

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("speech", type=Path, help="a folder of recordings; 840 s are used")
parser.add_argument("music", type=Path, help="a folder of recordings; 120 s are used")
parser.add_argument("out", type=Path, help="a new or empty folder for the picture and the sounds")
parser.add_argument("--steps", type=int, default=Recipe.steps, help="(%(default)s)")
parser.add_argument("--hidden", type=int, nargs="+", default=(), help="sizes of hidden layers")
args = parser.parse_args()
if min((args.steps, *args.hidden)) < 1:
    parser.error("steps and hidden layers' sizes must be 1 or more")
if any(args.out.glob("*")):
    parser.error(f"{args.out} is not empty")

analysis = Analysis()
try:
    training, held_out = split(analysis.spectrum(join_recordings(args.speech, 840)))
    music = analysis.spectrum(join_recordings(args.music, 120))
    spectra = {"training speech": training, "held-out speech": held_out, "music": music}
    levels = {name: analysis.levels(spectrum) for name, spectrum in spectra.items()}
    scaling = Scaling.fitted(levels["training speech"])
    samples = {name: cut_samples(scaling.apply(columns)) for name, columns in levels.items()}
    args.out.mkdir(parents=True, exist_ok=True)
    recipe = Recipe(steps=args.steps, hidden=tuple(args.hidden))
    network, _ = train_autoencoder(scaling.apply(levels["training speech"]), recipe)
except (StreamcodecError, OSError) as error:
    parser.exit(1, f"{error}\n")

results = {name: Reconstruction.of(network, batch) for name, batch in samples.items()}
print(f"{samples['music'][0].numel()} numbers a sample, coded as {network.code_size}")
for name, result in results.items():
    print(f"{name}: " + ", ".join(f"{k} {v:.3f}" for k, v in result.errors(scaling).items()))
plot_samples(results, args.out / "reconstructions.png")

# Back to sound: magnitudes under the original phase, beside the same band of the original.
original = analysis.sound(held_out)
soundfile.write(args.out / "original.wav", original, RATE, "FLOAT")
print("held-out sound, {:.0f} to {:.0f} Hz:".format(*analysis.band_hz))
decoded = results["held-out speech"].levels(scaling)
for name, columns in {"downsampled": levels["held-out speech"], "decoded": decoded}.items():
    sound = analysis.sound(analysis.with_levels(held_out, columns))
    soundfile.write(args.out / f"{name}.wav", sound, RATE, "FLOAT")
    print(f"  {name}.wav: SNR {mean_snr_db(original[: len(sound)], sound):.1f} dB")
