"""The files of a checkpoint: in a folder, or on the Hugging Face hub, from which they are downloaded once."""

from pathlib import Path

from sordino.errors import SordinoError


class UnavailableError(SordinoError):
    """The hub could not be reached, or would not give the model."""


def checkpoint_folder(name: str, files: list[str]) -> Path:
    """A folder that holds all of `files`."""
    if Path(name).is_dir():
        if missing := [file for file in files if not (Path(name) / file).is_file()]:
            raise SordinoError(f"{name}: the model lacks {', '.join(missing)}")
        return Path(name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # The cache answers first, so that a model in use needs no network and never changes under its user.
        paths = [try_to_load_from_cache(name, file) for file in files]
        if not all(isinstance(path, str) for path in paths):
            paths = [hf_hub_download(name, file) for file in files]
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it uses.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise UnavailableError(
            f"{name}: not a folder, not in the cache, and could not be downloaded ({reason})"
        ) from error
    return Path(str(paths[0])).parent
