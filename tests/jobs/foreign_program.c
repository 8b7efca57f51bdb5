int MPI_Init(const int* argc, const void* argv);

int main(void) { return MPI_Init(0, 0); }
