// Makes the library's erased arguments of Python's objects.
#pragma once

#include "arrays.hpp"
#include "objects.hpp"

namespace holdfast::detail::python {

/// Reads the arguments of one call.
class Reader {
 public:
  /// `shares` gets a share of each Python object that the arguments own.
  Reader(Shares& shares, Where at) : where(at), shares_(shares) {}
  Reader(Ledger& ledger, Where at) : where(at), shares_(ledger.shares), ledger_(&ledger) {}

  /// Of a buffer, memory or another library's array; nothing for any other object.
  [[nodiscard]] std::optional<Region> try_region(nb::handle object) const;
  [[nodiscard]] Region region(nb::handle object) const;
  [[nodiscard]] Region region(const Array& array) const;

  /// A param or a derived argument; nothing for any other object.
  [[nodiscard]] std::optional<Argument> try_varying(nb::handle object) const;
  /// `wanted` is as for `value_from`.
  [[nodiscard]] Argument argument(nb::handle object, const Type* wanted = nullptr) const;

  /// A plain integer that is not negative.
  [[nodiscard]] std::size_t size(nb::handle object) const;
  [[nodiscard]] Integer integer(nb::handle object) const;
  [[nodiscard]] Count count(nb::handle object) const;
  [[nodiscard]] Dim dim(nb::handle object) const;
  [[nodiscard]] Shape shape(nb::handle object) const;

  /// An owner of what keeps an array's memory. `lent` is its `_frameworks.Lent`, or null.
  [[nodiscard]] ReferencePointer own(nb::handle keeper, nb::handle lent) const;
  /// An owner of `object` that the collector knows of.
  [[nodiscard]] ReferencePointer keep(nb::handle object, bool is_host_function = false) const;

  Where where;

 private:
  Shares& shares_;
  Ledger* ledger_ = nullptr;
};

/// Of a param or a derived argument.
const Type* type_of_varying(nb::handle object);

/// Whether it is an `int`, or stands for one as NumPy's integers do. No array does.
bool is_index(nb::handle object);

/// `None` is the default stream.
cudaStream_t stream_from(nb::handle object);

}  // namespace holdfast::detail::python
