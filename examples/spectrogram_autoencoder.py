"""Train Kaardal's spectrogram autoencoder on speech, try it on music, and listen to the result.

python examples/spectrogram_autoencoder.py SPEECH MUSIC OUT --steps 2000
"""

import argparse
from pathlib import Path

import soundfile

from streamcodec.measure.snr import mean_snr_db
from streamcodec.training.spectrogram.features import RATE, Analysis, Scaling, join_recordings
from streamcodec.training.spectrogram.report import Reconstruction, plot_samples
from streamcodec.training.spectrogram.train import Recipe, split, train_autoencoder

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("speech", type=Path, help="a folder of recordings; 840 s are used")
parser.add_argument("music", type=Path, help="a folder of recordings; 120 s are used")
parser.add_argument("out", type=Path, help="a new folder for the picture and the sounds")
parser.add_argument("--steps", type=int, default=Recipe.steps, help="(%(default)s)")
parser.add_argument("--hidden", type=int, nargs="+", default=(), help="sizes of hidden layers")
args = parser.parse_args()
if min((args.steps, *args.hidden)) < 1:
    parser.error("steps and hidden layers' sizes must be 1 or more")
if args.out.exists():
    parser.error(f"{args.out} exists: name a new folder")

analysis = Analysis()
training, held_out = split(analysis.spectrum(join_recordings(args.speech, 840)))
music = analysis.spectrum(join_recordings(args.music, 120))
spectra = {"training speech": training, "held-out speech": held_out, "music": music}
scaling = Scaling.fitted(analysis.levels(training))
scaled = {name: scaling.apply(analysis.levels(spectrum)) for name, spectrum in spectra.items()}
args.out.mkdir(parents=True)

recipe = Recipe(steps=args.steps, hidden=tuple(args.hidden))
network, _ = train_autoencoder(scaled["training speech"], recipe)
results = {name: Reconstruction.of(network, columns) for name, columns in scaled.items()}
print(f"{results['music'].original[0].size} numbers a sample, coded as {network.code_size}")
for name, result in results.items():
    print(f"{name}: " + ", ".join(f"{k} {v:.3f}" for k, v in result.errors(scaling).items()))
plot_samples(results, args.out / "reconstructions.png")

# Back to sound: the decoded magnitudes under the original phase, beside the original's band.
decoded = analysis.sound(analysis.with_levels(held_out, results["held-out speech"].levels(scaling)))
original = analysis.sound(held_out)[: len(decoded)]
soundfile.write(args.out / "original.wav", original, RATE, "FLOAT")
soundfile.write(args.out / "decoded.wav", decoded, RATE, "FLOAT")
low, high = analysis.band_hz
print(f"held-out sound, {low:.0f} to {high:.0f} Hz: SNR {mean_snr_db(original, decoded):.1f} dB")
