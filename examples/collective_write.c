/* Every rank writes small scattered pieces of one file. ROMIO trades their offsets with all-to-all calls. */
#include <mpi.h>
#include <stdio.h>

enum { kIntsInPiece = 16, kPieces = 8, kWrites = 500 };

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: collective_write FILE\n", stderr);
    return 2;
  }
  MPI_Init(NULL, NULL);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  MPI_Datatype piece = MPI_DATATYPE_NULL;
  MPI_Datatype own_pieces = MPI_DATATYPE_NULL;
  const MPI_Aint piece_bytes = kIntsInPiece * sizeof(int);
  MPI_Type_contiguous(kIntsInPiece, MPI_INT, &piece);
  MPI_Type_create_resized(piece, 0, piece_bytes * ranks, &own_pieces);
  MPI_Type_commit(&own_pieces);

  MPI_File file = MPI_FILE_NULL;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, piece_bytes * rank, MPI_INT, own_pieces, "native", MPI_INFO_NULL);
  /* Each int of the file holds its own index. */
  int values[kPieces * kIntsInPiece];
  for (int iteration = 0; iteration < kWrites; ++iteration) {
    for (int index = 0; index < kPieces * kIntsInPiece; ++index) {
      values[index] =
          ((iteration * kPieces + index / kIntsInPiece) * ranks + rank) * kIntsInPiece + index % kIntsInPiece;
    }
    MPI_File_write_all(file, values, kPieces * kIntsInPiece, MPI_INT, MPI_STATUS_IGNORE);
  }
  MPI_File_close(&file);
  MPI_Type_free(&own_pieces);
  MPI_Type_free(&piece);
  MPI_Finalize();
  return 0;
}
