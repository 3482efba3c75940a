// A file of each format, cut at every length and changed at every byte, is loaded and run.

#include <gmock/gmock.h>

#include <cstring>
#include <functional>

#include "core/checksum.h"
#include "reliability/faults.h"
#include "reliability/heap.h"
#include "support/sample.h"
#include "support/script_archive.h"
#include "support/temporary_file.h"

namespace penlight::test {
namespace {

using testing::HasSubstr;

constexpr Limits kFiveSeconds{.milliseconds = 5000};

// `use` must return, or blame the file, within the time and 1 GiB. Each byte gets one of ten changes, or all.
void for_each_damage(const std::string& whole, const std::function<void(const std::string&)>& use) {
  const auto attempt = [&](const std::string& file, const char* damage, size_t at) {
    take_peak_bytes();
    try {
      use(file);
    } catch (const Error& error) {
      EXPECT_THAT(error.code(), testing::Not(testing::AnyOf(ErrorCode::Internal, ErrorCode::Cancelled)))
          << damage << at << ": " << error.what();
    }
    EXPECT_LT(take_peak_bytes(), 1 << 30) << damage << at;
  };
  const bool wants_all = fault_amount() == "all";
  for (size_t at = 0; at < whole.size(); at += fault_stride()) {
    attempt(whole.substr(0, at), "cut at ", at);
    for (size_t change = 0; change < 10; ++change) {
      if (!wants_all && change != at * 7 / 4 % 10) continue;
      std::string file = whole;
      file[at] = static_cast<char>(change < 8 ? file[at] ^ 1 << change : change == 8 ? 0 : 0xFF);
      attempt(file, "changed at ", at);
    }
  }
}

class Damage : public testing::TestWithParam<std::string> {};

TEST_P(Damage, GivesAResultOrAnErrorAndAChecksumLetsNoWrongResultThrough) {
  const Sample sample(GetParam());
  const auto result_of = [&](const std::string& file) {
    const Module module = sample.load(file, {.threads = 1, .limits = kFiveSeconds});
    return module.call(sample.calls[0].method, sample.calls[0].arguments);
  };
  const std::string expected = bits_of(result_of(sample.bytes));
  const bool has_checksums = sample.bytes.starts_with("PK");
  for_each_damage(sample.bytes, [&](const std::string& file) {
    const Value result = result_of(file);
    EXPECT_TRUE(!has_checksums || bits_of(result) == expected);
  });
}

INSTANTIATE_TEST_SUITE_P(Formats, Damage, testing::ValuesIn(one_model_of_each_format()),
                         [](const auto& path) { return test_name_of(path.param); });

TEST(Damage, ToADataFileGivesAResultOrAnError) {
  const Sample sample("fixtures/executorch/external.pte");
  for_each_damage(read_file(sample.data_files[0]), [&](const std::string& bytes) {
    const TemporaryFile file(bytes);
    sample.load(sample.bytes, {.threads = 1, .data_files = {file.path()}, .limits = kFiveSeconds})
        .forward(sample.calls[0].arguments);
  });
}

TEST(Damage, ToACheckpointGivesAResultOrAnError) {
  const Trainer trainer(Module::load("fixtures/training/learner.pt", {.threads = 1}), {.optimizer = Optimizer::AdamW});
  const std::string whole = read_file("fixtures/training/version_1.safetensors");
  trainer.load_checkpoint(TemporaryFile(whole).path());
  for_each_damage(whole, [&](const std::string& bytes) { trainer.load_checkpoint(TemporaryFile(bytes).path()); });
}

TEST(Checksums, CatchDamagedWeightsUnlessTheyAreTurnedOff) {
  for (const auto& [path, entry] : {std::pair{"fixtures/torchscript/plain.pt", "data/0"},
                                    {"fixtures/exported/network_2_13.pt2", "data/weights/weight_0"}}) {
    Sample sample(path);
    const std::string weights = unzipped(sample.bytes).at(entry);
    // Stored, as PyTorch writes it, with a checksum for this entry.
    sample.bytes = zipped(unzipped(sample.bytes));
    const uint32_t checksum = impl::crc32_of(std::as_bytes(std::span(weights)), 0);
    std::memcpy(&sample.bytes.at(sample.bytes.rfind(std::string("root/") + entry) - 30), &checksum, sizeof checksum);
    expect_calls_match_pytorch(sample.load(sample.bytes), sample.calls_path);
    sample.bytes.at(sample.bytes.find(weights)) ^= 1;
    EXPECT_THAT(error_from([&] { sample.load(sample.bytes); }).cause(), HasSubstr(std::string(entry) + " is damaged"));
    EXPECT_NO_THROW(sample.load(sample.bytes, {.verify_checksums = false}));
  }
}

}  // namespace
}  // namespace penlight::test
