import subprocess


def self_signed(folder, name="IP:127.0.0.1"):
    """Write a certificate and its key, and return their paths."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = f"-subj /CN=test -addext subjectAltName={name}"
    command = f"{request} {names} -keyout privkey.pem -out fullchain.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "fullchain.pem", folder / "privkey.pem"
