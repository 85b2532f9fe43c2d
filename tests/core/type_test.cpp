#include "core/type.hpp"

#include <limits>

#include "support/test.hpp"

namespace {

template <class To, class From>
std::optional<To> converted(From value) {
  const hf::detail::Value erased = hf::detail::value_of(value);
  To out{};
  const hf::detail::Type& to = *hf::detail::type_of<To>;
  if (!hf::detail::core::convertible(*erased.type, to) ||
      !hf::detail::core::convert(erased, to, &out))
    return std::nullopt;
  return out;
}

}  // namespace

TEST_CASE("an integer converts only when it keeps its value") {
  CHECK(converted<signed char>(-128L) == -128);
  CHECK_FALSE(converted<signed char>(128));
  CHECK_FALSE(converted<unsigned long>(-1));
  CHECK_FALSE(converted<long>(std::numeric_limits<unsigned long>::max()));
  CHECK(converted<unsigned long>(std::numeric_limits<long>::max()) == (1UL << 63U) - 1);
  CHECK(converted<bool>(1) == true);
  CHECK_FALSE(converted<bool>(2).has_value());
  CHECK(converted<float>(1 << 24) == 16'777'216.0F);
  CHECK_FALSE(converted<float>((1 << 24) + 1));
}

TEST_CASE("a float may round, but neither overflow nor become an integer") {
  CHECK(converted<float>(0.1) == 0.1F);
  CHECK_FALSE(converted<float>(1e300));
  CHECK(converted<float>(std::numeric_limits<double>::infinity()) ==
        std::numeric_limits<float>::infinity());
  CHECK_FALSE(converted<int>(1.0));
}

TEST_CASE("types are spelled as people write them") {
  CHECK(hf::detail::core::spell(*hf::detail::type_of<const unsigned long>) == "unsigned long");
  CHECK(hf::detail::core::spell(*hf::detail::type_of<long long>) == "long long");
  CHECK(hf::detail::core::spell(*hf::detail::type_of<float2>) == "float2");
}

TEST_CASE("users' text becomes one line of valid UTF-8") {
  CHECK(hf::detail::core::printable("caf\xC3\xA9\n\x01\xFF\xED\xA0\x80") ==
        "caf\xC3\xA9\\n\\x01\\xff\\xed\\xa0\\x80");
  CHECK(hf::detail::core::string_literal("a\"b\\") == R"("a\"b\\")");
}
