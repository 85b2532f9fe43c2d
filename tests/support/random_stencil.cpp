#include "support/random_stencil.hpp"

#include <random>

#include "core/text.hpp"

namespace test {
namespace {

using hf::detail::core::cat;

enum class Scheme : std::uint8_t {
  swap,
  copy_kernel,
  copy_node,
  red_black,
  half_grid,
  leapfrog,
  count
};
enum class Border : std::uint8_t { skipped, clamped, wrapped, branch, own_kernel, masked, count };

struct Design {
  Design(unsigned seed, bool small) : random(seed), is_small(small) {
    axes = 1 + pick(3);
    const int most =
        (is_small ? std::array{1500, 30, 3} : std::array{20'000, 300, 50}).at(axes - 1);
    for (std::size_t axis = 0; axis < axes; ++axis)
      size.at(axis) = one_in(4) ? (is_small ? 16 : 32 << pick(2))
                                : 11 + static_cast<int>(pick(static_cast<std::size_t>(most)));
    scheme = static_cast<Scheme>(pick(static_cast<std::size_t>(Scheme::count)));
    border = static_cast<Border>(pick(static_cast<std::size_t>(Border::count)));
    if (is_in_place() && border == Border::wrapped)
      border = Border::clamped;  // odd sides would race
    is_flat = scheme != Scheme::half_grid && one_in(4);
    pitch =
        size[0] +
        (is_flat || !one_in(3) ? 0 : static_cast<int>(pick(border == Border::wrapped ? 3 : 40)));
    reach =
        axes < 3 && !is_in_place() && one_in(3) ? 2 + static_cast<int>(axes == 1 ? pick(3) : 0) : 1;
    block = is_flat || axes == 1 ? std::array<dim3, 3>{256, 96, 7}.at(pick(3))
            : axes == 2          ? std::array<dim3, 4>{{{32, 8}, {16, 16}, {5, 3}, 128}}.at(pick(4))
                        : std::array<dim3, 3>{{{32, 4, 2}, {8, 8, 8}, {16, 3}}}.at(pick(3));
  }

  std::size_t pick(std::size_t count) { return random() % count; }
  bool one_in(std::size_t count) { return pick(count) == 0; }
  [[nodiscard]] bool is_in_place() const {
    return scheme == Scheme::red_black || scheme == Scheme::half_grid;
  }
  [[nodiscard]] std::size_t count() const {
    return static_cast<std::size_t>(pitch) * static_cast<std::size_t>(size[1] * size[2]);
  }

  std::string neighbour(const char* array) {
    std::string text = cat(array, "[AT(");
    const std::size_t only = pick(axes);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const int offset = axis >= axes || (axis != only && (is_in_place() || !one_in(3)))
                             ? 0
                             : (1 + static_cast<int>(pick(static_cast<std::size_t>(reach)))) *
                                   (one_in(2) ? 1 : -1);
      const std::string moved = cat("xyz"[axis], " + ", offset);
      const std::string side = cat('n', "xyz"[axis]);
      text += offset == 0                 ? moved
              : border == Border::clamped ? cat("min(max(", moved, ", 0), ", side, " - 1)")
              : border == Border::wrapped ? cat('(', moved, " + ", side, ") % ", side)
                                          : moved;
      text += axis < 2 ? ", " : ")]";
    }
    return text;
  }

  std::string step(const char* name, bool is_integer) {
    std::string sum = neighbour("in");
    for (std::size_t i = pick(5); i > 0; --i)
      sum += cat(one_in(3) ? " - " : " + ", neighbour("in"));
    std::string value = is_integer ? cat('(', sum, ") * factor / 3") : cat('(', sum, ") * factor");
    if (one_in(3)) value += " + other[i]";
    if (one_in(3))
      value +=
          one_in(2) ? " + table[(i * 7 + step) % 97]" : " + table[unsigned(in[i] * in[i]) % 97]";
    if (one_in(3))
      value += std::array{" + weights[step & 1]", " + halved(in[i])",
                          " + (step % 3 ? table : table + 9)[i % 80]"}
                   .at(pick(3));
    if (scheme == Scheme::leapfrog || one_in(5))
      value += is_integer ? " + out[i]" : " + T(0.5) * out[i]";
    std::string store = cat(one_in(8) ? "if (in[i] > other[i]) " : "", "out[i] = ", value, ';');
    if (border == Border::branch)
      store = cat("if (INSIDE) {", store,
                  "} else out[i] = ", one_in(2) ? "in[i];" : "table[step % 97];");
    if (border == Border::skipped || border == Border::own_kernel)
      store = cat("if (INSIDE) {", store, '}');
    if (border == Border::masked) store = cat("if (mask[i] != 0) {", store, '}');
    if (scheme == Scheme::red_black) store = cat("if ((x + y + z + step) % 2 == 0) {", store, '}');
    return cat("KERNEL(", name, ") { CELL(",
               scheme == Scheme::half_grid ? "2 * X + ((y + z + step) & 1)" : "X", ')',
               one_in(6) ? "assert(nx > 0);" : "", store, "}\n");
  }

  std::string source(std::string_view type) {
    std::string inside = "true";
    for (std::size_t axis = 0; axis < axes; ++axis)
      inside += cat(" && ", "xyz"[axis], " >= ", reach, " && ", "xyz"[axis], " < n", "xyz"[axis],
                    " - ", reach);
    const bool is_integer = type == "unsigned";
    std::string text =
        cat("using T = ", type, ";\n#define INSIDE (", inside, ")\n", R"(
#define KERNEL(name) __global__ void name(T* out, T* in, const T* other, const T* __restrict__ table, const int* mask, int nx, int ny, int nz, int pitch, int step, T factor)
#define AT(x, y, z) (((z) * ny + (y)) * pitch + (x))
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
__constant__ T weights[2] = {1, 2};
__device__ __noinline__ T halved(T x) { return x / 2; }
)",
            is_flat ? "#define CELL(_) const int i = X, x = i % nx, y = i / nx % ny, z = i / (nx * "
                      "ny); if (i >= nx * ny * nz) return;\n"
                    : "#define CELL(column) const int y = blockIdx.y * blockDim.y + threadIdx.y, z "
                      "= blockIdx.z * blockDim.z + threadIdx.z, "
                      "x = column, i = AT(x, y, z); if (x >= nx || y >= ny || z >= nz) return;\n",
            R"(
KERNEL(copy_back) { CELL(X) if (INSIDE) out[i] = in[i]; }
KERNEL(limit) { CELL(X) out[i] = out[i] > 2 ? out[i] - in[i] : out[i]; }
KERNEL(point) { out[AT(nx / 2, ny / 2, nz / 2)] += table[step % 97]; }
KERNEL(mirror) { CELL(X) out[i] = in[AT(nx - 1 - x, y, z)]; }
KERNEL(borders) {
  if (ny == 1 && X == 0) out[0] = out[1], out[nx - 1] = out[nx - 2];
  if (ny > 1 && X > 0 && X < nx - 1) out[X] = out[X + pitch], out[AT(X, ny - 1, 0)] = factor;
  if (ny > 1 && X > 0 && X < ny - 1) out[X * pitch] = out[X * pitch + 1], out[AT(nx - 1, X, 0)] = out[AT(nx - 2, X, 0)];
}
)");
    text += step("first", is_integer);
    return text + step("second", is_integer);
  }

  [[nodiscard]] std::vector<int> mask() const {
    std::vector<int> cells(count());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const int at = static_cast<int>(i);
      const std::array place{at % pitch, at / pitch % size[1], at / pitch / size[1]};
      cells[i] = at % 11;
      for (std::size_t axis = 0; axis < axes; ++axis) {
        if (place.at(axis) < reach || place.at(axis) >= size.at(axis) - reach) cells[i] = 0;
      }
    }
    return cells;
  }

  std::mt19937 random;
  bool is_small;
  std::size_t axes;
  std::array<int, 3> size{1, 1, 1};
  int pitch;
  int reach;
  Scheme scheme;
  Border border;
  bool is_flat;
  dim3 block;
};

template <class T>
class Solver {
 public:
  Solver(Design design, const std::string& source) : design_(design), module_(hf::compile(source)) {
    for (auto& field : fields_) field = g_.device_buffer(values(design_.count()));
    table_ = g_.device_buffer(values(97));
    mask_ = g_.device_buffer(design_.mask());
    factor_ = g_.param(std::is_integral_v<T> ? T(5) : T(0.23));
    width_ = g_.param(design_.size[0]);
    takes_width_ = design_.one_in(4);
    extra_ = design_.pick(8);

    const int rounds = 3 + static_cast<int>(design_.pick(design_.is_small ? 4 : 20));
    rounds_ = g_.param(rounds);
    const auto body = [&](hf::GraphBuilder& inner) { add_round(inner, 0); };
    switch (design_.pick(6)) {
      case 0:
        g_.repeat(rounds, body);
        break;
      case 1:
        nodes_.push_back(g_.repeat(rounds_, body));
        break;
      case 2:
        g_.repeat(2, [&](hf::GraphBuilder& outer) {
          outer.repeat(rounds_, body);
          launch(outer, "mirror", 2, 0, 0);
        });
        break;
      default:
        for (int round = 0; round < rounds; ++round) {
          add_round(g_, 2 * round);
          if (round == 7 && design_.one_in(3)) launch(g_, "mirror", 2, 0, 0);
        }
        if (design_.one_in(2)) launch(g_, "first", design_.is_in_place() ? 0 : 1, 0, 0);
    }
    graph = g_.build();
  }

  [[nodiscard]] std::string history(hf::GraphExec exec, unsigned seed) const {
    std::string bytes;
    const auto run = [&] {
      exec.run();
      for (const auto& field : fields_) {
        const std::vector<T> now = exec.read(field);
        bytes.append(reinterpret_cast<const char*>(now.data()), now.size() * sizeof(T));
      }
    };
    run();
    exec.set(factor_, std::is_integral_v<T> ? T(7) : T(0.17));
    std::vector<T> moved = exec.read(fields_.at(seed % 3));
    moved.insert(moved.begin(), 0);
    exec.bind(fields_.at(seed % 3), hf::DeviceMemory<T>::copy_of(moved).slice(1, design_.count()));
    for (const unsigned rounds : {2 + seed % 17, 1U, 0U, 60 + seed % 90}) {
      exec.set(rounds_, static_cast<int>(rounds));
      run();
    }
    exec.set(rounds_, 5);
    if (takes_width_ && !design_.is_flat) exec.set(width_, design_.size[0] - 2);
    run();
    exec.set_enabled(nodes_[seed % nodes_.size()], false);
    run();
    return bytes;
  }

  hf::Graph graph;

 private:
  std::vector<T> values(std::size_t count) {
    std::vector<T> all(count);
    for (T& value : all)
      value = static_cast<T>(design_.pick(2000)) / (std::is_integral_v<T> ? 1 : 1000);
    return all;
  }

  void launch(hf::GraphBuilder& g, std::string_view name, std::size_t out, std::size_t in,
              int step) {
    const auto [nx, ny, nz] = design_.size;
    const bool is_halved =
        design_.scheme == Scheme::half_grid && (name == "first" || name == "second");
    const hf::Shape shape = name == "point"     ? hf::Shape{}
                            : name == "borders" ? hf::cover(std::max(nx, ny), 64)
                            : design_.is_flat
                                ? hf::cover(nx * ny * nz, design_.block)
                                : hf::cover({is_halved ? (nx + 1) / 2 : nx, ny, nz}, design_.block);
    const auto add = [&](const auto& width) {
      nodes_.push_back(g.kernel(module_.kernel(name), shape, fields_.at(out), fields_.at(in),
                                fields_[2], table_, mask_, width, ny, nz, design_.pitch, step,
                                factor_));
    };
    takes_width_ ? add(width_) : add(nx);
  }

  void add_round(hf::GraphBuilder& g, int step) {
    const std::size_t other = design_.is_in_place() ? 0 : 1;
    launch(g, "first", other, 0, step);
    if (design_.border == Border::own_kernel) launch(g, "borders", other, other, step);
    if (extra_ == 0) launch(g, "limit", 2, other, step);
    if (extra_ == 1) launch(g, "point", other, other, step);
    if (extra_ == 2)
      g.transform(fields_[2], "[](auto a, auto b) { return a < b ? a : b; }", fields_[2],
                  fields_.at(other));
    if (design_.scheme == Scheme::copy_node) return void(g.copy(fields_[0], fields_[1]));
    launch(g,
           design_.scheme == Scheme::copy_kernel ? "copy_back"
           : design_.scheme == Scheme::swap      ? "first"
                                                 : "second",
           0, other, step + 1);
  }

  Design design_;
  hf::Module module_;
  hf::GraphBuilder g_;
  std::array<hf::DeviceBuffer<T>, 3> fields_;
  hf::DeviceBuffer<T> table_;
  hf::DeviceBuffer<int> mask_;
  hf::Param<T> factor_;
  hf::Param<int> width_;
  hf::Param<int> rounds_;
  std::vector<hf::Node> nodes_;
  bool takes_width_;
  std::size_t extra_;
};

}  // namespace

RandomStencil::RandomStencil(unsigned seed, Size size) {
  Design design(seed, size == Size::small);
  goal = {.capacity = seed % 3 == 0 ? hf::detail::code::Capacity{4, 64 << 10U}
                                    : hf::detail::code::Capacity{132, 96 << 10U},
          .weighs_tiling = false};
  const auto make = [&]<class T>(T, std::string_view type) {
    source = design.source(type);
    const auto solver = std::make_shared<const Solver<T>>(design, source);
    graph = solver->graph;
    history = [solver, seed](hf::GraphExec exec) { return solver->history(std::move(exec), seed); };
  };
  seed % 4 == 0 ? make(0.0, "double") : seed % 4 == 1 ? make(0U, "unsigned") : make(0.0F, "float");
}

}  // namespace test
