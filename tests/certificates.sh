#!/bin/sh
# Usage: certificates.sh FOLDER [DAYS]
# Makes a CA for tests, and from it a certificate for a server on loopback and one for a client:
# ca.pem, server.pem, server.key, client.pem and client.key.
set -eu
mkdir -p "$1"
cd "$1"
days=${2:-30}

# Arguments: the files' name, the subject, the extensions, and who signs.
issue() {
  name=$1 subject=$2
  printf '%b\n' "$3" >"$name.ext"
  shift 3
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$name.key"
  openssl req -new -key "$name.key" -subj "/CN=$subject" |
    openssl x509 -req -sha256 -days "$days" -extfile "$name.ext" -out "$name.pem" "$@"
}

issue ca "Test CA $$" 'basicConstraints=critical,CA:true\nkeyUsage=critical,keyCertSign' -signkey ca.key
by_ca='-CA ca.pem -CAkey ca.key -CAcreateserial'
# The nodes of a Redis Cluster are also each other's clients.
issue server localhost 'subjectAltName=DNS:localhost,IP:127.0.0.1\nextendedKeyUsage=serverAuth,clientAuth' $by_ca
issue client by_certificate 'extendedKeyUsage=clientAuth' $by_ca
