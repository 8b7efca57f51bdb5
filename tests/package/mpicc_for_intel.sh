#!/usr/bin/env bash
# Compiles C or Fortran with the headers of Debian's MPICH, and links it to Intel's libraries.
set -euo pipefail
libraries=$(dirname "$(readlink -f "$0")")/../../build/conda/intel/lib
read -ra headers < <(pkg-config --cflags-only-I mpich)
exec gfortran "${headers[@]}" "$@" -L"$libraries" -Wl,-rpath-link,"$libraries" -lmpifort -lmpi
