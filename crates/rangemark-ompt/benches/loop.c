// A parallel loop whose time depends only on `steps`, and not on memory.
double parallel_loop(long steps) {
  static double cells[64 * 16];
#pragma omp parallel for schedule(static)
  for (int i = 0; i < 64; i++) {
    double x = i;
    for (long step = 0; step < steps; step++) x = x * 0.999 + 1;
    cells[i * 16] = x;
  }
  return cells[0];
}
