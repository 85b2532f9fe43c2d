// What the buffers and nodes of a description refer to. Nothing in a file is trusted.
#pragma once

#include <span>

#include "store/file.hpp"
#include "store/vocabulary.hpp"

namespace holdfast::detail::store {

inline void require(bool holds, const char* otherwise) {
  if (!holds) refuse_file("it is damaged: ", otherwise);
}

/// The entry of a list, or of a table of vocabulary.hpp.
template <class List>
auto& entry_of(List& list, auto index) {
  require(static_cast<std::size_t>(index) < list.size(),
          "it refers to something that it does not have");
  return list[static_cast<std::size_t>(index)];
}

class Tables {
 public:
  /// Reads all that needs no buffer.
  Tables(const Contents& contents, Where where);

  /// These take null. What is read more than once cannot be more than the description has, so
  /// memory is in proportion to the file.
  std::string text(const flatbuffers::String* stored);
  template <class T, class Make>
  auto list(const flatbuffers::Vector<T>* stored, const Make& make) {
    std::vector<std::decay_t<decltype(make(stored->Get(0)))>> made;
    if (stored == nullptr) return made;
    spend(stored->size() *
          (std::is_scalar_v<T> && !std::is_pointer_v<T> ? 1 : sizeof(std::uint32_t)));
    made.reserve(stored->size());
    for (const auto& one : *stored) made.push_back(make(one));
    return made;
  }
  template <class T>
  std::vector<T> list(const flatbuffers::Vector<T>* stored) {
    return list(stored, [](T one) { return one; });
  }

  ir::Named name(const fb::Name* stored);
  [[nodiscard]] Where place(const fb::Place& stored) const {
    return {entry_of(files_, stored.file()), stored.line()};
  }
  /// Of values or elements.
  [[nodiscard]] const Type* type(ir::Id index) const;
  [[nodiscard]] const Value& value(ir::Id index) const { return entry_of(values_, index); }
  /// Any but a view.
  [[nodiscard]] ir::Operand number(const fb::Operand& stored) const;
  [[nodiscard]] const Type& type_of(const ir::Operand& number) const;
  /// Null for none.
  [[nodiscard]] std::shared_ptr<const ir::Window> window(ir::Id index) const;
  [[nodiscard]] const code::KernelPointer& kernel(ir::Id index) const {
    return entry_of(kernels_, index);
  }
  [[nodiscard]] const std::shared_ptr<const code::Code>& code(ir::Id index) const {
    return entry_of(codes_, index);
  }

  const fb::Graph& graph;

 private:
  void spend(std::size_t bytes);
  std::string bytes(const flatbuffers::Vector<std::uint8_t>* stored);
  Type read_type(const fb::Type& stored);
  void add_arithmetic(const fb::Arithmetic& stored);
  [[nodiscard]] ir::Operand integer(const fb::Operand& stored) const;
  ir::Window read_window(const fb::Window& stored);
  void read_codes(Where where);
  code::Kernel read_kernel(const fb::Kernel& stored);

  std::size_t left_;
  std::vector<const char*> files_;
  std::vector<const Type*> types_;
  std::vector<Value> values_;
  std::vector<ir::DerivedPointer> arithmetic_;
  std::vector<std::size_t> heights_;  // of those
  std::vector<std::shared_ptr<const ir::Window>> windows_;
  std::vector<std::shared_ptr<const code::Code>> codes_;
  std::vector<code::KernelPointer> kernels_;
};

}  // namespace holdfast::detail::store
