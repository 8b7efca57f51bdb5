/* Runs the main function of a library, which it loads privately with all that this needs.
 * Usage: late_loader LIBRARY [ARG...] */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (library == NULL) return puts(dlerror());
  int (*its_main)(int, char**) = NULL;
  *(void**)&its_main = dlsym(library, "main");
  return its_main(argc - 1, argv + 1);
}
