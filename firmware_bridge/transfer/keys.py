"""Ed25519 keys, in the PEM files that OpenSSL also reads and writes."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from edge_ne.trainer.core.errors import EdgeNeError

_LARGEST_FILE = 10_000


def generate_keys(folder: Path) -> tuple[Path, Path]:
    """Write a new pair, and give the paths of its private and public halves."""
    private, public = folder / "signing.key", folder / "signing.pub"
    for path in (private, public):
        if path.exists():
            raise EdgeNeError(f"{path} exists, and devices may trust it: choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(new_private_key())
    write_public_key(public, load_private_key(private).public_key())
    return private, public


def new_private_key() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def write_public_key(path: Path, key: Ed25519PublicKey) -> None:
    path.write_bytes(key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))


class Keyring:
    """A workstation's signing key, and beside it the key that each device first answered with."""

    def __init__(self, path: Path) -> None:
        self.key, self._devices = load_private_key(path), path.parent / "devices"

    def path_of(self, device: str) -> Path:
        return self._devices / f"{device}.pub"

    def recognises(self, device: str, key: Ed25519PublicKey) -> bool:
        if not (path := self.path_of(device)).exists():
            self._devices.mkdir(exist_ok=True)
            write_public_key(path, key)
        return load_public_key(path) == key


def load_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_read(path), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise EdgeNeError(
            f"{path} is not an unencrypted Ed25519 private key: give the signing.key from `edge-ne keygen`"
        )
    return key


def load_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise EdgeNeError(f"{path} is not an Ed25519 public key: trust the signing.pub from `edge-ne keygen`")
    return key


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_LARGEST_FILE)
