// Kernels from holdfast_add_kernels; see CMakeLists.txt and ahead/.
#include "ahead_of_time.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

using test::refuses;

TEST_CASE("kernels built ahead of time are checked and optimised without their compiler") {
  const test::Variable none("CUDACXX", "/no/nvcc");
  const hf::Module module = ahead_of_time();
  hf::GraphBuilder g;
  const auto ints = g.device_buffer<int>(1);
  refuses([&] { g.kernel(module.kernel("add"), {}, ints, ints, 1.5); },
          {"add(int*, const int*, int)"});
  refuses([&] { g.kernel(module.kernel("scale<Pair>"), {}, ints, 1); }, {"device buffer of Pair"});
  refuses([&] { return module.global<int>("weights"); }, {"made of float"});
  refuses<hf::CompileError>([&] { return module.kernel("scale<int>"); },
                            {"has no kernel", "scale<unsigned int>"});
  CHECK(module.kernel("scale<unsigned>").name() == "scale<unsigned>");
  for (int i = 0; i < 2; ++i) g.kernel(module.kernel("add"), {}, ints, ints, 1);
  CHECK(test::contains(g.build().explain(), "2 nodes became 1 kernel"));

  const auto& code = *hf::detail::Internals::inside(module.kernel("add"))->code;
  for (const int gpu : {86, 100}) CHECK(code.cubin(gpu, {})->starts_with("\177ELF"));
  CHECK_THROWS_WITH(std::ignore = code.cubin(75, {}),
                    doctest::Contains("which is sm_75; it has sm_80"));
}
