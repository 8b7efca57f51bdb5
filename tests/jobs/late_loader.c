/* Loads each library privately, with all that it needs, and runs its main function. "close" unloads the last.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  void* library = NULL;
  int failures = 0;
  for (int index = 1; index < argc; ++index) {
    if (library != NULL && strcmp(argv[index], "close") == 0) {
      failures += dlclose(library);
      continue;
    }
    library = dlopen(argv[index], (index % 2 ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
    if (library == NULL) return puts(dlerror());
    int (*its_main)(int, char**) = NULL;
    *(void**)&its_main = dlsym(library, "main");
    failures += its_main(1, argv);
  }
  return failures;
}
