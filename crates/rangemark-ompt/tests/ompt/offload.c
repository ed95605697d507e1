// Target constructs, for LLVM's plugin that treats the host as a device.
#include <omp.h>

enum { N = 100 };

long target(void) {
  int cells[N] = {0};
#pragma omp target map(tofrom : cells) device(0)
  cells[7] = omp_is_initial_device() ? -1 : 7;
  return cells[7];
}

long target_data(void) {
  int cells[N] = {5};
#pragma omp target enter data map(to : cells) device(0)
  cells[0] = 0;
#pragma omp target update from(cells) device(0)
#pragma omp target exit data map(delete : cells) device(0)
  return cells[0];
}

long target_nowait(void) {
  static int cells[N];
#pragma omp target enter data map(to : cells) device(0) nowait depend(inout : cells)
#pragma omp target map(alloc : cells) device(0) nowait depend(inout : cells)
  cells[7] = 7;
#pragma omp target update from(cells) device(0) nowait depend(inout : cells)
#pragma omp target exit data map(delete : cells) device(0) nowait depend(inout : cells)
#pragma omp taskwait
  return cells[7];
}

long association(void) {
  int cells[N];
  void *memory = omp_target_alloc(sizeof cells, 0);
  long failures = omp_target_associate_ptr(cells, memory, sizeof cells, 0, 0);
  failures += omp_target_disassociate_ptr(cells, 0);
  omp_target_free(memory, 0);
  return failures;
}
