// A builder with its types erased. It makes every check that `GraphBuilder`'s templates make.
#pragma once

#include <holdfast/detail/body.hpp>
#include <holdfast/detail/closure.hpp>
#include <holdfast/event.hpp>
#include <holdfast/graph.hpp>
#include <holdfast/shape.hpp>
#include <holdfast/tie.hpp>

namespace holdfast::detail {
namespace record {
class Recorder;
}

class Builder {
 public:
  using Arguments = std::span<const Argument>;

  explicit Builder(Order order);

  /// Throws unless this builder may be added to now.
  record::Recorder& check(Where where) const;

  Region buffer(Space space, const Contents& contents, Where where) const;
  Region scratch(const Type* element, std::size_t count, Where where) const;
  Region port(std::string_view name, const Type* element, std::size_t count, Where where) const;
  Region port(std::string_view name, const Type* element, const Integer& count, std::size_t most,
              Where where) const;
  Region upload(const Contents& contents, Where where) const;
  /// An upload or a download.
  Region mirror(const Region& source, Where where) const;
  /// Notes the dimensions of a new buffer, for `find` and for its file.
  void shape(const Region& buffer, std::span<const std::size_t> lengths, Where where) const;
  Handle param(Value initial, Where where) const;

  Node copy(const Region& to, const Region& from, Where where) const;
  Node copy_2d(const Region& to, const Region& from, const Copy2D& rectangle, Where where) const;
  Node fill(const Region& to, const Argument& value, Where where) const;
  Node kernel(const AnyKernel& kernel, const Shape& shape, Arguments arguments) const;
  Node transform(const Region& out, std::string_view lambda, Arguments arguments,
                 Where where) const;
  Node host(const Function& function, Arguments arguments) const;
  Node capture(const Function& function, Arguments arguments) const;
  /// Records an event, or waits for it.
  Node meet(const Event& event, bool records, Where where) const;
  Node embed(cudaGraph_t graph, Where where) const;
  Node join(std::span<const Node> nodes, Where where) const;
  Node subgraph(const Graph& graph, std::span<const Tie> ties, Where where) const;

  Node branch(const Region& flag, const Body& then, const Body& otherwise, Where where) const;
  Node switch_on(const Region& index, std::span<const Body> bodies, Where where) const;
  Node while_loop(const Region& flag, const Body& body, Where where) const;
  Node repeat(const Count& count, const Body& body, Where where) const;

  Graph build(Where where) const;

 private:
  Builder(std::shared_ptr<record::Recorder> recorder, std::uint32_t body);
  template <class Make>
  Node add(Where where, const Make& make, std::span<const Body> bodies = {}) const;

  std::shared_ptr<record::Recorder> recorder_;
  std::uint32_t body_ = 0;  // the serial of the body that this builder adds to; 0 at the top
};

}  // namespace holdfast::detail
