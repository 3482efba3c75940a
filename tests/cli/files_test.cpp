#include <array>
#include <cmath>

#include "arrays/npy.h"
#include "arrays/npz_writer.h"
#include "helpers.h"
#include "inputs/labels.h"
#include "inputs/tensor_files.h"
#include "media/jpeg_reader.h"
#include "media/picture.h"
#include "media/png_reader.h"
#include "media/sound_reader.h"
#include "media/webp_reader.h"
#include "report/benchmark.h"
#include "report/summary.h"
#include "report/top_classes.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kNumPyTypes = {DType::Bool,    DType::UInt8,     DType::Int8,      DType::Int16,
                                    DType::Int32,   DType::Int64,     DType::Float16,   DType::Float32,
                                    DType::Float64, DType::Complex64, DType::Complex128};

Tensor count_as(DType dtype) {
  std::vector<std::complex<double>> count;
  count.reserve(24);
  for (int i = 0; i < 24; ++i) count.emplace_back(i, -i);
  return Tensor::borrow(count, {2, 3, 4}).to(dtype);
}

Image read_picture(const std::string& bytes) {
  return is_jpeg(bytes) ? read_jpeg(bytes) : is_webp(bytes) ? read_webp(bytes) : read_png(bytes);
}

std::vector<std::string> fixtures_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(fixture(folder)))
    names.push_back(entry.path().filename());
  return names;
}

TEST(Arrays, ReadEveryTypeOrderAndVersion) {
  const NpzReader archive(read_file(fixture("arrays.npz")));
  for (const DType dtype : kNumPyTypes) {
    for (const char* form : {"", " fortran", " big-endian"}) {
      const std::string name = std::string(name_of(dtype)) + form;
      SCOPED_TRACE(name);
      expect_same_bits(archive.read(name), count_as(dtype));
    }
  }
  expect_same_bits(archive.read("version 2"), count_as(DType::Float32));
  expect_same_bits(archive.read("version 3"), count_as(DType::Float32));
  EXPECT_THAT(archive.read("scalar").shape(), ElementsAre());
  EXPECT_THAT(elements<double>(archive.read("scalar")), ElementsAre(2.5));
  EXPECT_THAT(archive.read("empty").shape(), ElementsAre(0, 3));
  EXPECT_THAT(archive.read("odd bools").bytes()[2], std::byte{1});
  expect_same_bits(NpzReader(read_file(fixture("zip64.npz"))).read("second"), count_as(DType::Float32));
}

TEST(Arrays, NameWhatATensorCannotHold) {
  const NpzReader archive(read_file(fixture("arrays.npz")));
  EXPECT_THAT(refusal([&] { archive.read("uint64"); }), AllOf(HasSubstr("unsigned"), HasSubstr("astype")));
  EXPECT_THAT(refusal([&] { archive.read("strings"); }), HasSubstr("holds strings"));
  EXPECT_THAT(refusal([&] { archive.read("objects"); }), HasSubstr("Python objects"));
  EXPECT_THAT(refusal([&] { archive.read("records"); }), HasSubstr("with fields"));
  EXPECT_THAT(refusal([&] { archive.read("absent"); }), HasSubstr("no array \"absent\"; the archive holds bool, "));
}

TEST(Arrays, RefuseAShapeThatTheFileCannotFill) {
  EXPECT_THAT(refusal([] { read_npy(npy_header(DType::Float32, {1 << 20, 1 << 20})); }), HasSubstr("truncated"));
  EXPECT_THAT(refusal([] { read_npy(npy_header(DType::Float32, {1LL << 62, 4})); }), HasSubstr("too large"));
  EXPECT_THAT(refusal([] { read_npy(npy_header(DType::Float32, {-1})); }), HasSubstr("bad size"));
}

TEST(Arrays, NeverReadOtherNumbersFromADamagedArchive) {
  const std::vector<std::pair<std::string, std::string>> samples = {{"zip64.npz", "second"}, {"arrays.npz", "bool"}};
  for (const auto& sample : samples) {
    const std::string whole = read_file(fixture(sample.first));
    const Tensor expected = NpzReader(whole).read(sample.second);
    int refused = 0;
    for (size_t at = 0; at < std::min<size_t>(whole.size(), 800); at += sample.second == "bool" ? 7 : 1) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(~damaged[at]);
      if (refusal([&] { expect_same_bits(NpzReader(damaged).read(sample.second), expected); }) != "(accepted)")
        ++refused;
    }
    EXPECT_GT(refused, 10);
  }
}

TEST(Arrays, WriteNumPysHeaderAndReadBack) {
  EXPECT_THAT(read_file(fixture("count.npy")), testing::StartsWith(npy_header(DType::Float32, {2, 3, 4})));
  EXPECT_THAT(npy_header(DType::Bool, {5}), HasSubstr("{'descr': '|b1', 'fortran_order': False, 'shape': (5,), }"));

  const Scratch scratch;
  std::vector<NamedArray> arrays = {{"empty", Tensor::zeros(DType::Int8, {0})},
                                    {"0-d", Tensor::zeros(DType::Int8, {})}};
  for (const DType dtype : kNumPyTypes) arrays.push_back({std::string(name_of(dtype)), count_as(dtype)});
  write_npz(scratch.path("out.npz"), arrays);
  const NpzReader archive(read_file(scratch.path("out.npz")));
  for (const NamedArray& array : arrays) expect_same_bits(archive.read(array.name), array.tensor);

  write_npz(scratch.path("out.npz"), {});
  EXPECT_EQ(read_file(scratch.path("out.npz")), "PK\5\6" + std::string(18, '\0'));
}

TEST(Arrays, AFailedWriteLeavesTheEarlierFile) {
  const Scratch scratch;
  const std::string path = scratch.write("out.npz", "earlier");
  EXPECT_THAT(refusal([&] {
                write_npz(path, {{"a", count_as(DType::Int8)}, {"b", count_as(DType::BFloat16)}});
              }),
              HasSubstr("no bfloat16"));
  EXPECT_EQ(read_file(path), "earlier");
  EXPECT_THAT(scratch.names(), ElementsAre("out.npz"));
}

TEST(Pictures, DecodeAsPilDoes) {
  const std::vector<std::string> names = fixtures_in("pictures");
  ASSERT_FALSE(names.empty());
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const Image image = read_picture(read_file(fixture("pictures/" + name)));
    expect_same_bits(Tensor::borrow(image.samples, {image.height, image.width, 3}), recorded(name));
  }
}

TEST(Pictures, RefuseAnImpossibleSize) {
  std::string jpeg = read_file(fixture("pictures/rgb.jpg"));
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  EXPECT_THAT(refusal([&] { read_jpeg(jpeg); }), HasSubstr("60000 wide and 60000 high"));
}

TEST(Sounds, ReadEveryDepthAndChannelCount) {
  const std::vector<std::string> names = fixtures_in("sounds");
  ASSERT_FALSE(names.empty());
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    expect_same_bits(to_tensor(read_wav(read_file(fixture("sounds/" + name)))), recorded(name));
  }
}

TEST(Sounds, ReadAFileThatWasWrittenToAPipe) {
  std::string wav = read_file(fixture("sounds/16-bit.wav"));
  wav.replace(4, 4, "\xFF\xFF\xFF\xFF").replace(wav.find("data") + 4, 4, "\xFF\xFF\xFF\xFF");
  expect_same_bits(to_tensor(read_wav(wav)), recorded("16-bit.wav"));
}

TEST(Sounds, KeepTheirPitchWhenResampled) {
  const auto tone = [](int rate, int frames) {
    Waveform sound{rate, 2, {}};
    for (int i = 0; i < frames; ++i) {
      const double phase = 2 * M_PI * 440 * i / rate;
      sound.samples.insert(sound.samples.end(),
                           {static_cast<float>(std::sin(phase)), static_cast<float>(std::cos(phase))});
    }
    return sound;
  };
  for (const auto& [rate, frames] : {std::pair(16000, 1601), std::pair(48000, 4802)}) {
    const Waveform got = resampled(tone(44100, 4411), rate);
    const Waveform expected = tone(rate, frames);
    ASSERT_EQ(got.samples.size(), expected.samples.size());
    // The ends ring, as the tone starts and stops at once.
    for (int i = frames / 2; i < 3 * frames / 2; ++i) ASSERT_NEAR(got.samples[i], expected.samples[i], 1e-3) << i;
  }
}

TEST(Files, CutAtAnyLengthAreCalledTruncated) {
  const std::vector<std::pair<std::string, void (*)(const std::string&)>> readers = {
      {"count.npy", [](const std::string& bytes) { read_npy(bytes); }},
      {"zip64.npz", [](const std::string& bytes) { NpzReader(bytes).names(); }},
      {"pictures/rgb.png", [](const std::string& bytes) { read_png(bytes); }},
      {"pictures/rgb.jpg", [](const std::string& bytes) { read_jpeg(bytes); }},
      {"pictures/progressive.jpg", [](const std::string& bytes) { read_jpeg(bytes); }},
      {"pictures/lossy.webp", [](const std::string& bytes) { read_webp(bytes); }},
      {"sounds/24-bit.wav", [](const std::string& bytes) { read_wav(bytes); }},
  };
  for (const auto& reader : readers) {
    const std::string whole = read_file(fixture(reader.first));
    for (size_t size = 12; size < whole.size(); ++size) {
      ASSERT_THAT(refusal([&] { reader.second(whole.substr(0, size)); }), HasSubstr("truncated"))
          << reader.first << " cut to " << size;
    }
  }
}

TEST(Files, AreToldByContent) {
  const Scratch scratch;
  TensorFiles files(scratch.path(""), {});
  scratch.write("array.jpg", read_file(fixture("count.npy")));
  expect_same_bits(files.read("array.jpg"), count_as(DType::Float32));
  scratch.write("sound.npy", read_file(fixture("sounds/8-bit.wav")));
  expect_same_bits(files.read("sound.npy"), recorded("8-bit.wav"));
  scratch.write("photo.jpg", "GIF89a..........");
  EXPECT_THAT(refusal([&] { files.read("photo.jpg"); }), HasSubstr("photo.jpg: this looks like a GIF picture"));
  scratch.write("empty.png", "");
  EXPECT_THAT(refusal([&] { files.read("empty.png"); }), HasSubstr("is empty"));
}

TEST(Files, MayHaveColonsInTheirNames) {
  const Scratch scratch;
  TensorFiles files(scratch.path(""), {});
  write_npz(scratch.path("12:30.npz"), {{"input:0", count_as(DType::Int8)}});
  expect_same_bits(files.read("12:30.npz:input:0"), count_as(DType::Int8));
  expect_same_bits(files.read("12:30.npz"), count_as(DType::Int8));
  scratch.write("two.npz", read_file(fixture("zip64.npz")));
  EXPECT_THAT(refusal([&] { files.read("two.npz"); }), HasSubstr("holds first, second; pick one"));
}

TEST(Labels, ReadTheSameHoweverTheyWereSaved) {
  for (const std::string& bytes : {
           "é\n🐈 a\n"s,
           "é\r\n🐈 a"s,
           "é\r🐈 a\r"s,
           "\xEF\xBB\xBFé \r\n\r\n\t🐈 a\r\n\r\n"s,
           "\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x08\xDC \0a\0"s,
           "\xFE\xFF\0\xE9\0\n\xD8\x3D\xDC\x08\0 \0a"s,
       }) {
    EXPECT_THAT(parse_labels(bytes), ElementsAre("é", "🐈 a")) << printable(bytes);
  }
}

TEST(Labels, NameAnEncodingThatCannotBeKnown) {
  EXPECT_THAT(refusal([] { parse_labels("tea\r\ncaf\xE9\r\n"); }), HasSubstr("line 2 has the byte 0xE9"));
  EXPECT_THAT(refusal([] { parse_labels("a\0\n\0"s); }), HasSubstr("UTF-16 with no byte-order mark"));
  EXPECT_THAT(refusal([] { parse_labels("\xFF\xFE\x3D\xD8"); }), HasSubstr("half a character"));
  EXPECT_THAT(refusal([] { parse_labels(" \n"); }), HasSubstr("no labels"));
}

TEST(Reports, EscapeWhatWouldChangeTheTerminal) {
  EXPECT_EQ(printable("é\x1b[2J\n\xC2\x9B\xFF\xC0\x80\xE2\x80\xA8"), R"(é\x1b[2J\n\u009b\xff\xc0\x80\u2028)");
  EXPECT_EQ(excerpt("ééé", 2), "\"éé\"...");
}

TEST(Reports, SummariseNestedResults) {
  const std::vector<float> floats = {1, 2, 3, 4, 5, 6, 7, NAN, INFINITY};
  const std::vector<int64_t> ints = {9007199254740993};
  const Value result = Value::tuple(
      {Tensor::borrow(floats, {3, 3}), Value::dict({{"id", Tensor::borrow(ints, {1})}, {"x", 2.0}}), Value()});
  EXPECT_EQ(summary(result),
            "tuple of 3\n"
            "  0: float32[3,3]  min 1  mean 4  max 7  (1 NaN, 1 infinite)\n"
            "    [1, 2, 3, 4, 5, 6, 7, nan, ...]\n"
            "  1: dict of 2\n"
            "    \"id\": int64[1]  [9007199254740993]\n"
            "    \"x\": 2.0\n"
            "  2: None\n");
}

TEST(Reports, RankClasses) {
  const std::vector<std::string> labels = {"a", "b\x1b", "c"};
  const std::vector<float> scores = {1000, 1000 + std::log(3.0F), 0, 0.1F, 0.2F, 0.7F};
  const Value batch = Tensor::borrow(scores, {2, 3});
  EXPECT_EQ(top_classes(Value::tuple({7, count_as(DType::Float32), batch}), labels, 2),
            "\nitem 0\n"
            "  index      logit  probability  label\n"
            "      1  1001.0986       75.00%  b\\x1b\n"
            "      0  1000.0000       25.00%  a\n"
            "\nitem 1\n"
            "  index      score  probability  label\n"
            "      2     0.7000       70.00%  c\n"
            "      1     0.2000       20.00%  b\\x1b\n");
  EXPECT_THAT(refusal([&] { top_classes(batch, {"a", "b"}, 2); }), AllOf(HasSubstr("2 labels"), HasSubstr("[2,3]")));
}

TEST(Reports, GiveQuantilesAndSumKernelsByLayer) {
  Benchmark benchmark;
  benchmark.call_ms = {4, 1, 3, 2};
  benchmark.profiles = {{{"a", "conv", 1}, {"b\x1b\xFF", "pool", 5}, {"a", "add", 2}},
                        {{"a", "conv", 3}, {"b\x1b\xFF", "pool", 7}, {"a", "add", 2}}};
  EXPECT_THAT(benchmark_text(benchmark), AllOf(HasSubstr("2.500 ms  (min 1.000, p90 3.700)"),
                                               ContainsRegex("6.000 +60.0% .* pool\n +4.000 +40.0%  a +conv, add\n")));
  EXPECT_THAT(benchmark_json(benchmark), HasSubstr(R"("layer": "b\u001b\ufffd")"));
}

}  // namespace
}  // namespace penlight::cli
