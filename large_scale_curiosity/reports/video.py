"""Streams pictures to an MP4 or GIF file, with the ffmpeg that imageio-ffmpeg ships."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg

from ..errors import RunError, UsageError
from ..interfaces import Array

STEPS_PER_SECOND = 15
_EVEN_SIDES = "pad=ceil(iw/2)*2:ceil(ih/2)*2"
_DRAFTS = {
    ".mp4": f"-vf {_EVEN_SIDES} -c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p",
    ".gif": "-c:v libx264rgb -preset ultrafast -qp 0",  # Lossless, until the palette is known.
}


def check_video_path(out: Path) -> None:
    if out.suffix.lower() not in _DRAFTS:
        raise UsageError(f"A video's name must end in .mp4 or .gif, unlike {out}.")
    if out.is_dir():
        raise UsageError(f"{out} is a folder.")


class Video:
    """Works under fixed names in a scratch folder, so ffmpeg never reads a user's text."""

    def __init__(self, scratch: Path, suffix: str) -> None:
        self.scratch = scratch
        self._suffix = suffix
        self._encoder: subprocess.Popen[bytes] | None = None
        self._sound_rate = 0

    def _ffmpeg(self, arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *arguments.split()],
            cwd=self.scratch,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the run, which may want to finish its video.
        )

    def add(self, picture: Array, samples: Array | None = None) -> None:
        """Adds an RGB picture, and the unsigned 8-bit sound of that step."""
        if self._encoder is None:
            size = f"{picture.shape[1]}x{picture.shape[0]}"
            source = f"-f rawvideo -pix_fmt rgb24 -s {size} -r {STEPS_PER_SECOND} -i -"
            self._encoder = self._ffmpeg(f"{source} {_DRAFTS[self._suffix]} draft.mp4")
        assert self._encoder.stdin is not None
        try:
            self._encoder.stdin.write(picture.tobytes())
        except BrokenPipeError:
            _finish(self._encoder)
        if samples is not None:
            self._sound_rate = len(samples) * STEPS_PER_SECOND
            with (self.scratch / "sound.raw").open("ab") as sound:
                sound.write(samples.tobytes())

    def finish(self) -> Path:
        assert self._encoder is not None
        _finish(self._encoder)
        if self._suffix == ".gif":
            _finish(self._ffmpeg("-i draft.mp4 -vf palettegen palette.png"))
            rest = "-i palette.png -lavfi paletteuse=dither=none"
        elif self._sound_rate:
            # The filter takes out the constant level of the unsigned samples.
            rest = f"-f u8 -ar {self._sound_rate} -i sound.raw -af highpass=20 -ar 32000 -c:v copy"
        else:
            rest = "-c copy -movflags +faststart"
        _finish(self._ffmpeg(f"-i draft.mp4 {rest} final{self._suffix}"))
        return self.scratch / f"final{self._suffix}"

    def abandon(self) -> None:
        if self._encoder is not None and self._encoder.returncode is None:
            self._encoder.kill()
            self._encoder.communicate()


def _finish(process: subprocess.Popen[bytes]) -> None:
    _, complaints = process.communicate()
    if process.returncode:
        raise RunError(f"ffmpeg could not write the video: {complaints.decode(errors='replace')}")


@contextlib.contextmanager
def open_video(out: Path) -> Iterator[Video]:
    """The file appears only once it is whole."""
    check_video_path(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".video-", dir=out.parent) as scratch:
        video = Video(Path(scratch), out.suffix.lower())
        try:
            yield video
            video.finish().replace(out)
        finally:
            video.abandon()
