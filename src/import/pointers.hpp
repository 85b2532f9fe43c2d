// Finds the pointers among an imported kernel's arguments, and the memory that each may reach.
#pragma once

#include "analysis/regions.hpp"
#include "import/areas.hpp"
#include "rewrite/parameters.hpp"

namespace holdfast::detail::import {

struct Pointer {
  rewrite::PointerField field{};
  Address value = 0;
  Area* area = nullptr;
  /// In its area. Nothing if it may reach all of that.
  std::optional<std::pair<Address, Address>> reach{};
  bool writes = true;
  /// Whether nothing shows that it stays in its area, or that it does not go back from its value.
  bool may_stray = false;
  bool may_go_back = false;
  /// The other areas that it could then belong to. Known once all nodes are.
  std::vector<Area*> rivals{};
};

struct KernelUse {
  std::vector<Pointer> pointers{};  // in the order of their bytes
  /// Why the node must keep its place, or empty.
  std::string_view stays{};
  /// Whether it may come by an address that is in memory.
  bool follows_loaded_pointers = false;
};

class PointerFinder {
 public:
  PointerFinder(Areas& areas, code::Architecture gpu, Where where)
      : areas_(areas), gpu_(gpu), where_(where) {}

  /// Notes its uses of the areas. Throws if it is sure to use memory that cannot be kept safe.
  KernelUse find(const RawKernel& node);

  /// With zeros for the bytes of a struct or a pointer that the kernel never loads. So a rewrite
  /// can pass one for many that differ only there, and no idle address gets into a file or a cache
  /// key.
  [[nodiscard]] std::vector<std::string> needed_arguments(const RawKernel& node) const;

  /// The kernel with these among its parameters as pointers, and with the types of the others.
  code::KernelPointer typed(const code::KernelPointer& kernel,
                            std::vector<rewrite::PointerField> pointers);

 private:
  struct Analysis;
  const Analysis& analysis_of(const RawKernel& node, const std::vector<Pointer>& pointers);
  analysis::Bounds bounds_of(const RawKernel& node, const Analysis& analysis, std::size_t pointer);
  KernelUse find_by_value(const RawKernel& node, std::string_view why);
  Area* area_near(Address address);
  void place(const RawKernel& node, Pointer& pointer, const analysis::Bounds& bounds,
             KernelUse& use);

  Areas& areas_;
  code::Architecture gpu_;
  Where where_;
  using Key = std::pair<const code::Kernel*, std::vector<rewrite::PointerField>>;
  std::map<Key, code::KernelPointer> typed_;
  std::map<Key, std::shared_ptr<const Analysis>> analyses_;
  std::map<const code::Kernel*, std::vector<rewrite::ParameterWord>> words_;
  std::map<const code::Kernel*, std::vector<rewrite::LoadedBytes>> loaded_;
  std::map<std::tuple<const void*, analysis::Grid, std::string>, analysis::Bounds> bounds_;
  std::int64_t steps_left_ = 1U << 25U;
};

}  // namespace holdfast::detail::import
