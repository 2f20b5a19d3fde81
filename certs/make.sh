#!/bin/sh
# Makes a CA, a certificate for some DNS names or IP addresses, and a path secret. Needs OpenSSL 3.
# A CA and a secret that are already in the folder are kept.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 DIR NAME..." >&2; exit 2; }
umask 077
mkdir -p -- "$1"
cd -- "$1"
shift

names=
for name; do
  case $name in
    '' | *[!A-Za-z0-9.:*-]*) echo "$0: '$name' is not a DNS name or an IP address" >&2; exit 2 ;;
    *:*) kind=IP ;;
    *[!0-9.]*) kind=DNS ;;
    *) kind=IP ;;
  esac
  names="$names${names:+,}$kind:$name"
done

certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"
}
[ -f ca.key ] || certificate -subj '/CN=syncgate CA' -days 1825 -keyout ca.key -out ca.crt \
  -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
certificate -subj /CN=syncgate -days 365 -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
  -addext "subjectAltName=$names" -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth
[ -f webhook-secret ] || openssl rand -hex 24 >webhook-secret
