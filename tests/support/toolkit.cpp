#include "support/toolkit.hpp"

#include <dlfcn.h>

#include "compile/source.hpp"
#include "compile/toolchain/cache.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "support/folder.hpp"
#include "support/test.hpp"

namespace test {

std::string run_tool(const std::string& command, const std::string& name,
                     const std::string& input) {
  namespace compile = hf::detail::compile;
  const std::string key = compile::toolkit().identity + command + input;
  if (const auto known = compile::load_cached(key)) return known->at(0);
  const Folder folder;
  folder.write(name, input);
  const std::string line =
      "cd '" + folder.path().string() + "' && '" CUDA_BIN_DIR "'/" + command + " -o output " + name;
  REQUIRE(std::system(line.c_str()) == 0);
  std::string output = compile::read_file(folder.path() / "output").bytes;
  compile::store_cached(key, {output});
  return output;
}

std::string nvcc(const std::string& flags, const std::string& source) {
  return run_tool("nvcc -w " + flags + (contains(flags, "arch=") ? "" : " -arch=sm_90"), "k.cu",
                  source);
}

Library::Library(const std::string& flags, const std::string& source) {
  const std::string compiler =
      "nvcc -w -Xcompiler -fPIC " + flags + (contains(flags, "-cudart") ? "" : " -cudart shared");
  const std::string command =
      contains(source, "SECOND_FILE")
          ? compiler + " -DSECOND_FILE -c k.cu -o second.o && '" CUDA_BIN_DIR "'/" + compiler +
                " second.o"
          : compiler;
  const auto folder = std::make_shared<Folder>();
  void* const handle =
      dlopen(folder->write("library.so", run_tool(command + " -shared", "k.cu", source)).c_str(),
             RTLD_NOW);
  REQUIRE_MESSAGE(handle != nullptr, std::string(dlerror()));
  handle_ = {handle, [folder](void* library) { dlclose(library); }};
}

void* Library::find(const char* symbol) const {
  void* const address = dlsym(handle_.get(), symbol);
  REQUIRE(address != nullptr);
  return address;
}

}  // namespace test
