// What the compiler and the analysis have worked out for one graph, to travel in its file.
//
// It is machine code from somebody else. So it is seen only by the threads that work on that graph,
// and nothing that was made from it enters the disk cache.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "compile/toolchain/cache.hpp"

namespace holdfast::detail::compile {

class Carried {
 public:
  /// While one lives, its thread uses `carried`, as do those that `in_parallel` starts from there.
  class Scope {
   public:
    explicit Scope(Carried* carried);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    void* outer_;
  };
  /// Null outside any scope.
  static Carried* current();

  /// One that collects.
  Carried();
  /// One that serves. Null if `packed` is from another release or another NVRTC.
  static std::shared_ptr<Carried> unpack(std::string_view packed);
  [[nodiscard]] std::string pack() const;

  [[nodiscard]] std::optional<Fields> find(std::string_view key) const;
  /// Does nothing unless it collects.
  void add(std::string_view key, const Fields& fields);
  [[nodiscard]] bool serves() const { return serves_; }
  /// For the keys of what is kept in memory, so that no other graph finds it. Empty outside a
  /// scope.
  static std::string tag();

 private:
  std::uint64_t serial_;
  bool serves_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, Fields> results_;  // by their keys' digests
};

/// The disk cache, behind the current `Carried`. `key` must hold no path.
std::optional<Fields> recall(std::string_view key);
void remember(std::string_view key, const Fields& fields);

}  // namespace holdfast::detail::compile
