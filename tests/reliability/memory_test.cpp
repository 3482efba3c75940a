#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <functional>
#include <numeric>
#include <thread>

#include "reliability/heap.h"
#include "support/sample.h"
#include "support/script_archive.h"
#include "support/temporary_file.h"

namespace penlight::test {
namespace {

constexpr const char* kNetwork = "fixtures/torchscript/residual_traced.pt";

// The slack is less than a leak of the smallest allocation at each of 200 steps.
void expect_flat(int warm_up, int count, const std::function<void(int)>& step, int64_t slack = 1000) {
  for (int i = 0; i < warm_up; ++i) step(i);
  const int64_t before = live_bytes();
  for (int i = 0; i < count; ++i) step(warm_up + i);
  EXPECT_LT(live_bytes() - before, slack);
}

ptrdiff_t count_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

TEST(Memory, IsFlatOverCalls) {
  const Module module = Module::load("fixtures/api/bindings.pt", {.threads = 2});
  const Tensor x = Tensor::zeros(DType::Float32, {2, 3});
  expect_flat(100, 10'000, [&](int i) {
    module.forward({x, 0.5 * (i % 3)});
    if (i % 4 == 0) module.call("count", {});
    if (i % 50 == 0) error_from([&] { module.call("complain", {"no"}); });
  });
}

TEST(Memory, IsFlatOverCallsOfChangingSize) {
  const Module module = Module::load(kNetwork, {.threads = 2});
  // No size comes twice. The warm-up fills the cache of plans, which then holds a plan or two more or less.
  const auto call = [&](int i) { module.forward({Tensor::zeros(DType::Float32, {1, 3, 4 + i % 40, 68 - i / 40})}); };
  expect_flat(1600, 1000, call, 100'000);
}

// Its cache has 2 MiB, in pages that are not on the heap. The journal that can undo the call must not copy them.
TEST(Memory, APromptCostsNoCopyOfTheCache) {
  const Module module = Module::load("fixtures/tasks/chat/model.pt2", {.threads = 1});
  std::vector<int64_t> positions(640);
  std::iota(positions.begin(), positions.end(), 0);
  const std::vector<Value> prompt = {Tensor::zeros(DType::Int64, {1, 640}), Tensor::borrow(positions, {640})};
  for (int call = 0; call < 3; ++call) module.call("forward", prompt, {.last_row_only = true});
  take_peak_bytes();
  module.call("forward", prompt, {.last_row_only = true});
  EXPECT_LT(take_peak_bytes() - live_bytes(), 1 << 20);
}

TEST(Memory, IsFlatOverCallsOnNewThreads) {
  const Module module = Module::load("fixtures/api/bindings.pt", {.threads = 2});
  const Tensor x = Tensor::zeros(DType::Float32, {2, 3});
  expect_flat(10, 1000, [&](int /*i*/) { std::thread([&] { module.forward({x}); }).join(); });
}

TEST(Memory, IsFlatOverLoadsWhichLeaveNoFileOpenOrMapped) {
  const auto descriptors = count_in("/proc/self/fd");
  for (const std::string& path : one_model_of_each_format()) {
    SCOPED_TRACE(path);
    const Sample sample(path);
    expect_flat(2, 200, [&](int /*i*/) { Module::load(path).call(sample.calls[0].method, sample.calls[0].arguments); });
  }
  EXPECT_EQ(count_in("/proc/self/fd"), descriptors);
  EXPECT_THAT(read_file("/proc/self/maps"), testing::Not(testing::HasSubstr("fixtures/")));
}

// A model whose field `weight` is float32 zeros of [rows, 1024].
std::string model_with_weight(uint16_t rows) {
  using namespace std::string_literals;
  const auto integer = [](uint32_t value) { return "J" + std::string(reinterpret_cast<const char*>(&value), 4); };
  const std::string storage =
      "(X\7\0\0\0storagectorch\nFloatStorage\nX\1\0\0\0"s + "0X\3\0\0\0cpu"s + integer(rows * 1024) + "tQ";
  const std::string field = "X\6\0\0\0weightctorch._utils\n_rebuild_tensor_v2\n("s + storage + integer(0) + "(" +
                            integer(rows) + integer(1024) + "t(" + integer(1024) + integer(1) +
                            "t\x89"
                            "ccollections\nOrderedDict\n)RtR";
  Entries entries = script_entries(R"(class M(Module):
  __parameters__ = ["weight", ]
  __buffers__ = []
  weight : Tensor
  def forward(self: __torch__.M, x: Tensor) -> Tensor:
    return torch.sum(torch.linear(x, self.weight))
)",
                                   field);
  entries["data/0"].resize(size_t{rows} * 1024 * sizeof(float));
  return zipped(entries);
}

TEST(Memory, OfAFurtherSessionIsNotThatOfTheWeights) {
  const TemporaryFile file(model_with_weight(25'000));
  const Module first = Module::load(file.path(), {.threads = 1});
  const Tensor x = Tensor::zeros(DType::Float32, {8, 1024});
  first.forward({x});
  const int64_t before = live_bytes();
  take_peak_bytes();
  const std::array further = {first.new_session(), first.fork()};
  for (const Module& session : further) {
    for (int call = 0; call < 3; ++call) session.forward({x});
  }
  EXPECT_LT(take_peak_bytes() - before, 100'000);
}

TEST(Memory, OfCausalAttentionIsNotThatOfItsScores) {
  const Module module = load_script(
      "  def forward(self, x: Tensor) -> Tensor:\n"
      "    return torch.scaled_dot_product_attention(x, x, x, None, 0., True)\n",
      {.threads = 2});
  constexpr int64_t kTokens = 4000;
  const Tensor x = Tensor::zeros(DType::Float32, {1, 1, kTokens, 4});
  const int64_t before = live_bytes();
  take_peak_bytes();
  module.forward({x});
  EXPECT_LT(take_peak_bytes() - before, kTokens * kTokens * int64_t{sizeof(float)} / 10);
}

TEST(Memory, IsGivenBackOnRequest) {
  const Tensor x = Tensor::zeros(DType::Float32, {1, 3, 96, 96});
  const Module module = Module::load(kNetwork);
  const int64_t loaded = live_bytes();
  const std::string expected = bits_of(module.forward({x}));
  const int64_t kept = live_bytes() - loaded;
  module.release_memory();
  EXPECT_LT(live_bytes() - loaded, kept / 10);
  EXPECT_EQ(bits_of(module.forward({x})), expected);
}

}  // namespace
}  // namespace penlight::test
