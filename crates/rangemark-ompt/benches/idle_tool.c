// A tool that takes the events of a parallel loop and does nothing: what the runtime itself charges.
#include <omp-tools.h>

static void nothing(void) {}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  ompt_callbacks_t events[] = {ompt_callback_parallel_begin, ompt_callback_parallel_end,
                               ompt_callback_implicit_task, ompt_callback_work, ompt_callback_sync_region};
  for (unsigned i = 0; i < sizeof events / sizeof *events; i++) set(events[i], nothing);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}
