// OpenMP constructs on the host. Each kernel returns a number that shows it did its work.
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

long static_loop(void) {
  long sum = 0;
#pragma omp parallel num_threads(3)
  {
#pragma omp for schedule(static)
    for (int i = 0; i < 90; i++) {
#pragma omp atomic
      sum += i;
    }
  }
  return sum;
}

long worksharing(void) {
  atomic_long count = 0;
#pragma omp parallel num_threads(3)
  {
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < 10; i++) count++;
#pragma omp for schedule(guided) nowait
    for (int i = 0; i < 10; i++) count++;
#pragma omp sections nowait
    {
#pragma omp section
      count++;
#pragma omp section
      count++;
    }
#pragma omp single nowait
    count++;
#pragma omp barrier
    count++;
  }
  return count;
}

long reduction(void) {
  long sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
  sum += 1;
  return sum;
}

long tasks(void) {
  atomic_long count = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  {
    for (int i = 0; i < 5; i++) {
#pragma omp task
      count++;
    }
#pragma omp taskwait
#pragma omp taskgroup
    {
#pragma omp task if (0)
      count++;
    }
#pragma omp taskloop num_tasks(4) nogroup
    for (int i = 0; i < 8; i++) count++;
  }
  return count;
}

// The primary thread stays out of the barrier until the worker has run every task from there.
long tasks_in_closing_barrier(void) {
  atomic_long count = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < 4; i++) {
#pragma omp task
      count++;
    }
    while (count < 4) usleep(100);
  }
  return count;
}

long untied_tasks(void) {
  atomic_long count = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  for (int i = 0; i < 50; i++) {
#pragma omp task untied
    {
#pragma omp taskgroup
      {
#pragma omp taskyield
        usleep(50);
#pragma omp taskyield
      }
      count++;
    }
  }
  return count;
}

long serial_untied_task(void) {
  atomic_long count = 0;
#pragma omp task untied shared(count)
  {
#pragma omp taskyield
    count++;
  }
#pragma omp taskwait
  return count;
}

long nested(void) {
  atomic_long count = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2) // past the limit, so one thread runs it
  count++;
  return count;
}

long league(void) {
  atomic_long count = 0;
#pragma omp teams distribute num_teams(2) thread_limit(1)
  for (int i = 0; i < 10; i++) count++;
  return count;
}

long league_of_teams(void) {
  atomic_long count = 0;
#pragma omp teams num_teams(2) thread_limit(2)
#pragma omp parallel num_threads(2)
  count++;
  return count;
}

// Needs OMP_CANCELLATION=true.
long cancelled(void) {
  atomic_long count = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 1000; i++) {
#pragma omp cancel for
    }
    count++;
  }
  return count;
}

long exit_in_region(void) {
#pragma omp parallel num_threads(3)
  {
#pragma omp barrier
    if (omp_get_thread_num() == 0) exit(7);
  }
  return 0;
}
