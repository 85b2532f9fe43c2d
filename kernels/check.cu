// The last node of a graph that checks bounds. It moves the launch's fault, if there is one, to a
// ring in host memory, and leaves a clean one for the next launch.

using Word = unsigned long long;

// `record` is the number of launches, and then a fault of `words` words, whose first is 0 if there
// is none. `ring` is how many entries were put and taken, and then the entries: each is a launch's
// number, or 0 unless it `counts`, and a fault.
extern "C" __global__ void holdfast_collect(Word* record, volatile Word* ring, Word words,
                                            Word entries, bool counts) {
  const Word launch = counts ? ++record[0] : 0;
  Word* const fault = record + 1;
  if (fault[0] == 0) return;
  if (const Word put = ring[0]; put - ring[1] < entries) {
    volatile Word* const entry = ring + 2 + put % entries * (1 + words);
    entry[0] = launch;
    for (Word i = 0; i < words; ++i) entry[1 + i] = fault[i];
    __threadfence_system();
    ring[0] = put + 1;
  }
  for (Word i = 0; i < words; ++i) fault[i] = 0;
}
