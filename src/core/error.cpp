#include "core/error.hpp"

#include <cstdio>
#include <mutex>

#include "core/immortal.hpp"

namespace holdfast {
namespace {

using Handler = std::function<void(std::exception_ptr)>;

struct Installed {
  std::mutex mutex;
  std::shared_ptr<const Handler> handler;
};

void print(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    std::fprintf(stderr, "holdfast: an error that nobody waited for: %s\n", known.what());
  } catch (...) {
    std::fputs("holdfast: an error that nobody waited for, of an unknown type\n", stderr);
  }
}

}  // namespace

Handler set_error_handler(Handler handler) {
  auto next = handler ? std::make_shared<const Handler>(std::move(handler)) : nullptr;
  auto& installed = detail::core::immortal<Installed>();
  {
    const std::lock_guard lock(installed.mutex);
    installed.handler.swap(next);
  }
  return next ? *next : Handler{};
}

detail::Where detail::core::where_at(std::string_view file, unsigned line) {
  return {interned(file), line};
}

std::string detail::core::place(Where where) {
  const std::string_view path = where.file_name();
  return cat(path.substr(path.rfind('/') + 1), ':', where.line());
}

void detail::core::report(const std::exception_ptr& error) noexcept {
  auto& installed = immortal<Installed>();
  std::unique_lock lock(installed.mutex);
  const auto handler = installed.handler;
  lock.unlock();
  if (!handler) return print(error);
  try {
    (*handler)(error);
  } catch (...) {
    print(std::current_exception());
  }
}

}  // namespace holdfast
