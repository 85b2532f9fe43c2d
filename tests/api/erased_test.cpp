// The layer under the templates refuses all that they do, with types and lines made at run time.
#include "core/error.hpp"
#include "core/type.hpp"
#include "support/test.hpp"

using namespace hf::detail;

namespace {

struct Script {
  /// Checks that `work` throws at the script's line, and adds nothing.
  void refuses(const std::function<void()>& work, std::string_view part) const {
    const std::string before = g.build(where).explain();
    std::string message;
    try {
      work();
    } catch (const hf::GraphError& error) {
      message = error.what();
    }
    CHECK_MESSAGE(message.starts_with("script.py:12: "), message);
    CHECK_MESSAGE(test::contains(message, part), message);
    CHECK(g.build(where).explain() == before);
  }
  [[nodiscard]] Region buffer(const Type* element, Space space = Space::device) const {
    return g.buffer(space, {.count = 1, .element = element}, where);
  }
  void launch(const char* name, const std::vector<Argument>& arguments,
              const hf::Shape& shape = {}) const {
    g.kernel({Internals::inside(module.kernel(name)), {}, where}, shape, arguments);
  }

  Where where = core::where_at(std::string("script") + ".py", 12);
  Builder g{hf::Order::inferred};
  hf::Module module = hf::compile("__global__ void scale(float* data, int count) {}");
  Region floats = buffer(core::make_type("float", Kind::floating, 4, 4, where));
  Region ints = buffer(type_of<int>);
  Region host = buffer(type_of<float>, Space::host);
  Region constant{floats.handle, 0, 1, floats.element, Space::device, true};
  Value pointer{type_of<Script*>, std::make_shared<Script*>(this)};
};

}  // namespace

TEST_CASE_FIXTURE(Script, "a type made at run time is the C++ type of that name and layout") {
  g.copy(floats, host, where);
  launch("scale", {floats, value_of(1)});
  CHECK(test::contains(g.build(where).explain(), "kernel scale (script.py:12)"));
  CHECK(core::make_type("float", Kind::floating, 4, 4, where) == floats.element);
  refuses([&] { core::make_type("odd", Kind::floating, 3, 1, where); }, "cannot have 3 bytes");
  refuses([&] { core::make_type("odd", Kind::record, 6, 4, where); }, "alignment of 4");
}

TEST_CASE_FIXTURE(Script, "the erased layer checks buffers, copies and fills") {
  refuses([&] { return buffer(type_of<std::string>); }, "copied as bytes");
  refuses([&] { g.param(pointer, where); }, "could dangle");
  refuses([&] { g.copy(floats, ints, where); }, "element types differ");
  refuses([&] { g.copy_2d(floats, ints, {1, 1}, where); }, "element types differ");
  refuses([&] { g.copy(constant, host, where); }, "read-only");
  refuses([&] { g.fill(constant, value_of(1.0F), where); }, "read-only");
  refuses([&] { g.fill(ints, value_of(1.5), where); }, "cannot fill");
  refuses([&] { g.fill(floats, floats, where); }, "cannot fill");
}

TEST_CASE_FIXTURE(Script, "the erased layer checks kernels and transforms") {
  const Value one = value_of(1);
  refuses([&] { launch("scale", {floats}); }, "expected 2 arguments");
  refuses([&] { launch("scale", {pointer, one}); }, "could dangle");
  refuses([&] { launch("scale", {ints, one}); }, "expected a device buffer of float");
  refuses([&] { launch("scale", {constant, one}); }, "read-only");
  refuses([&] { launch("scale", {host, one}); }, "upload it first");
  refuses([&] { launch("scale", {floats, value_of(1.5)}); }, "does not convert to an integer");
  refuses([&] { launch("scale", {floats, value_of(std::string())}); }, "trivially copyable");
  hf::Shape shape;
  shape.grid.x.varying = std::make_shared<const Argument>(value_of(1.5));
  refuses([&] { launch("scale", {floats, one}, shape); }, "made of integers");
  refuses([&] { g.repeat(shape.grid.x, {}, where); }, "made of integers");
  refuses([&] { g.transform(host, "[] { return 1; }", {}, where); }, "writes to a device buffer");
  refuses([&] { g.transform(constant, "[] { return 1; }", {}, where); }, "read-only");
}

TEST_CASE_FIXTURE(Script, "the erased layer checks host nodes and flags") {
  const auto work = [](std::span<float>) {};
  const FunctionFor<Role::host, hf::HostBuffer<float>> function(work, where);
  refuses([&] { g.host(function, std::vector<Argument>{floats}); }, "download it first");
  refuses([&] { g.while_loop(floats, {}, where); }, "one integer");
  const Region on_host = buffer(type_of<int>, Space::host);
  refuses([&] { g.branch(on_host, {}, {}, where); }, "on the device");
}
