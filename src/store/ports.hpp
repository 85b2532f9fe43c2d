// A file has no addresses. So memory becomes ports, and variables belong to their code.
#pragma once

#include <set>

#include "ir/recording.hpp"

namespace holdfast::detail::store {

/// The buffers of a recording, as its file has them.
class Ports {
 public:
  /// Throws for memory that must stay where it is.
  explicit Ports(const ir::Recording& recording);

  /// Their sources are still the recording's views.
  [[nodiscard]] const std::vector<ir::Buffer>& buffers() const { return buffers_; }
  /// For the names of memory that is only a part of a port; likewise.
  [[nodiscard]] const std::vector<ir::Alias>& aliases() const { return aliases_; }
  [[nodiscard]] ir::View moved(ir::View view) const;
  /// Whether it is in memory that the graph names.
  [[nodiscard]] bool has(std::uint64_t address) const;

 private:
  using Address = std::uint64_t;
  struct Span {
    Address begin = 0;
    Address end = 0;
    std::vector<ir::Id> members{};  // ascending
    ir::Id buffer = ir::none;       // that it becomes
  };

  void find_spans(const std::vector<ir::Id>& memory);
  [[nodiscard]] ir::Buffer port_for(const Span& span, const std::vector<const Type*>& taken_as);
  void add_variables(const std::shared_ptr<const code::Code>& shared);
  [[nodiscard]] std::string unused_name();

  const ir::Recording& recording_;
  std::vector<ir::Usage> usage_;
  std::vector<ir::Buffer> buffers_;
  std::vector<ir::Alias> aliases_;
  std::vector<ir::Id> ids_;  // of each of the recording's buffers, in `buffers_`
  std::vector<Span> spans_;  // apart, and ascending
  std::map<ir::Id, std::size_t> span_of_;
  std::map<Address, Span> variables_;  // that others have loaded, by their ends
  std::set<std::string> names_;
  std::size_t nameless_ = 0;
};

}  // namespace holdfast::detail::store
