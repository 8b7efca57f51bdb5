# One environment cannot hold the headers of several MPIs, so this packs the archive that scripts/package writes:
#
#   CARPOOL_ARCHIVE=$(scripts/package DIR | tail -n 1) rattler-build build --recipe packaging/conda
context:
  archive: ${{ env.get("CARPOOL_ARCHIVE") }}

package:
  name: carpool
  version: ${{ (archive | split("/") | last | split("-"))[1] }}

source:
  path: ${{ archive }}

build:
  script: cp -a bin lib libexec share "$PREFIX"
  # The files find each other by relative paths already.
  dynamic_linking:
    binary_relocation: false

# No MPI: clusters use conda's empty "external" ones, and Carpool serves whichever the program loads.
requirements:
  run:
    - __glibc >=2.28

tests:
  - script:
      - carpool info
      - carpool run true

about:
  summary: Makes an MPI program's exchanges faster and says why it is slow, with no rebuild
  license: Apache-2.0
  license_file: share/doc/carpool/LICENSE
