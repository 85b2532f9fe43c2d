#include "host/c_functions.hpp"

#include <bit>

#include "dtypes.hpp"
#include "errors.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::python {
namespace {

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "This calls functions by the conventions of x86-64 and AArch64."
#endif

// Both pass integers and floats in two separate runs of registers, and a callee ignores those that
// it has no parameter for. So one signature serves all functions with no more than these.
using Words = std::array<std::uint64_t, 6>;
using Reals = std::array<double, 8>;

struct Passing {
  const Type* given;  // null for a buffer
  const Type* taken;
};

class CClosure final : public Closure {
 public:
  CClosure(void* address, std::vector<Passing> passings, ReferencePointer kept, Where where)
      : address_(address), passings_(std::move(passings)), kept_(std::move(kept)), where_(where) {}

 private:
  [[nodiscard]] std::uint64_t bits_of(std::size_t i, const Slot& slot) const {
    const auto [given, taken] = passings_[i];
    if (given == nullptr) return reinterpret_cast<std::uintptr_t>(slot.data);
    std::uint64_t bits = 0;
    ir::store({given, Owner(Owner(), slot.data)}, *taken, &bits, where_,
              [&] { return core::cat("this C function, argument ", i + 1); });
    const std::size_t spare = taken->kind == Kind::signed_integer ? 64 - 8 * taken->size : 0;
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << spare) >> spare);
  }

  void call(const Slot* slots, Exchange& /*exchange*/) override {
    Words words{};
    Reals reals{};
    for (std::size_t i = 0, word = 0, real = 0; i < passings_.size(); ++i) {
      const std::uint64_t bits = bits_of(i, slots[i]);
      passings_[i].taken->kind == Kind::floating
          ? void(reals.at(real++) = std::bit_cast<double>(bits))
          : void(words.at(word++) = bits);
    }
    std::apply([&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(address_)(all...); },
               std::tuple_cat(words, reals));
  }

  void* address_;
  std::vector<Passing> passings_;
  ReferencePointer kept_;
  Where where_;
};

/// `formal` is a dtype or a `Pointer`; or `None`, if the function does not say.
std::pair<Argument, Passing> pass(nb::handle object, nb::handle formal, std::size_t i,
                                  const Reader& reader) {
  const Parameter wanted = formal.is_none() ? Parameter{} : parameter_from(formal, reader.where);
  const auto refuse = [&](const auto&... got) {
    core::fail<core::WrongType>(reader.where, "this C function, argument ", i + 1, ":\n  expected ",
                                core::spell(wanted.type), ", got ", got...);
  };
  const bool takes_pointer = formal.is_none() || wanted.type.kind == Kind::pointer;
  if (std::optional<Region> region = reader.try_region(object)) {
    if (!takes_pointer || (wanted.pointee.kind != Kind::nothing &&
                           !core::same_layout(wanted.pointee, *region->element)))
      refuse("a buffer of ", core::spell(*region->element));
    return {std::move(*region), {nullptr, type_of<void*>}};
  }
  const nb::object address =
      object.is_none() ? nb::int_(0) : call_python(helper("_c_functions", "address_in"), object);
  if (!address.is_none()) {
    if (!takes_pointer) refuse(class_name(object));
    // As a pointer, it makes the node a barrier.
    return {Value{type_of<void*>, std::make_shared<void*>(address_from(address))},
            {type_of<void*>, type_of<void*>}};
  }
  Argument number = reader.argument(object);
  const auto* const plain = std::get_if<Value>(&number);
  const Type* const given = plain != nullptr ? plain->type : type_of_varying(object);
  const Type* const taken = formal.is_none() ? given
                            : takes_pointer  ? type_of<std::uint64_t>
                                             : type_from(formal, reader.where);
  if (!core::fundamental_name(*given) || !core::convertible(*given, *taken))
    refuse(core::spell(*given));
  ir::check_fit(plain, *taken, reader.where,
                [&] { return core::cat("this C function, argument ", i + 1); });
  return {number, {given, taken}};
}

}  // namespace

std::optional<CFunction> CFunction::from(nb::handle function, const nb::tuple& arguments,
                                         const Reader& reader) {
  const nb::object described = blaming(
      reader.where, [&] { return call_python(helper("_c_functions", "describe"), function); });
  if (described.is_none() || nb::cast<bool>(described.attr("calls_python"))) return std::nullopt;
  void* const address = address_from(described.attr("address"));
  const nb::object formals = described.attr("formals");
  if (address == nullptr) core::fail(reader.where, "this C function is a null pointer");
  if (!formals.is_none() && nb::len(formals) != arguments.size())
    core::fail<core::WrongType>(reader.where, "this C function takes ",
                                core::counted(nb::len(formals), "argument"), ", got ",
                                arguments.size());
  CFunction made;
  made.where_ = reader.where;
  made.only_reads_ = std::make_unique<bool[]>(arguments.size() + 1);
  std::vector<Passing> passings;
  std::size_t reals = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    auto [operand, passing] =
        pass(arguments[i], formals.is_none() ? nb::none() : nb::object(formals[i]), i, reader);
    const auto* const region = std::get_if<Region>(&operand);
    made.only_reads_[i] = region == nullptr || region->read_only;
    made.operands.push_back(std::move(operand));
    reals += passings.emplace_back(passing).taken->kind == Kind::floating ? 1U : 0U;
  }
  if (reals > Reals().size() || passings.size() - reals > Words().size())
    core::fail(reader.where, "a C function can be given ", Words().size(),
               " pointers and integers, and ", Reals().size(), " floats; put the rest in a buffer");
  made.closure_ = std::make_shared<CClosure>(
      address, std::move(passings), reader.keep(nb::make_tuple(function, arguments)), reader.where);
  return made;
}

nb::object callable_with_arrays(nb::handle function) {
  return call_python(helper("_c_functions", "with_arrays"), function);
}

}  // namespace holdfast::detail::python
