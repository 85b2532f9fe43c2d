#pragma once

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace holdfast::command {

/// Runs `work`. If that takes long and `stderr` is a terminal, a line there counts the seconds.
template <class Work>
auto showing(const char* activity, const Work& work) {
  const std::jthread clock([activity](const std::stop_token& stop) {
    if (isatty(STDERR_FILENO) == 0) return;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    int ticks = 0;
    while (!never.wait_for(lock, stop, std::chrono::milliseconds(500),
                           [&] { return stop.stop_requested(); }))
      std::fprintf(stderr, "\r%s... %d s", activity, ++ticks / 2);
    if (ticks > 0) std::fputs("\r\033[K", stderr);
  });
  return work();
}

}  // namespace holdfast::command
