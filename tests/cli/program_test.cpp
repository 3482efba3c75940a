#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "arrays/npy.h"
#include "program.h"

namespace penlight::cli {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

const std::string kProbe = fixture("probe.pt");
const std::string kCount = fixture("count.npy");
const std::string kDemo = "../examples/fashion/";

class Program : public ProgramTest {
 protected:
  std::string calls_file(const std::string& calls) const {
    scratch.write("count.npy", read_file(kCount));
    return scratch.write("calls.json", fmt::format(R"({{"other": NaN, "calls": [{}]}})", calls));
  }
};

TEST_F(Program, GivesHelpAndItsVersion) {
  EXPECT_EQ(output({"--version"}), fmt::format("penlight {}\n", version()));
  EXPECT_THAT(output({"--help"}), AllOf(HasSubstr("inspect"), HasSubstr("Examples:")));
  EXPECT_THAT(output({"run", "--help"}),
              AllOf(HasSubstr("penlight run [OPTIONS] MODEL [ARG...]"), HasSubstr("--labels")));
}

TEST_F(Program, ExitsWith2ForBadUsage) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "a command is needed"},
      {{"model.pt"}, "no command \"model.pt\""},
      {{"run"}, "MODEL is required"},
      {{"run", kProbe, "--lables", "x"}, "no option --lables"},
      {{"run", kProbe, "--threads", "-1"}, "--threads takes a whole number"},
      {{"run", kProbe, "--device", "cuda"}, "cpu, vulkan or auto"},
      {{"run", kProbe, "--save", ""}, "--save"},
      {{"run", kProbe, "--top", "3"}, "--labels"},
      {{"run", kProbe, "--resize", "2x"}, "HEIGHTxWIDTH"},
      {{"run", kProbe, "--mean", "1,2"}, "1 or 3 numbers"},
      {{"run", kProbe, "--std", "0"}, "can't be 0"},
      {{"run", kProbe, "3", "--calls", "x"}, "--calls takes no arguments"},
      {{"bench", kProbe, "--runs", "0"}, "--runs takes a whole number"},
      {{"inspect", kProbe, "more"}, "more"},
  };
  for (const auto& [words, message] : cases) EXPECT_THAT(complaint(words, 2), HasSubstr(message));
}

#ifdef PENLIGHT_VULKAN
TEST_F(Program, ReportsOnVulkan) {
  const auto on_vulkan = [&](const std::string& command, const std::string& option) {
    const std::string picture =
        scratch.write("x.npy", npy_header(DType::Float32, {1, 1, 28, 28}) + std::string(sizeof(float) * 28 * 28, 0));
    const Outcome outcome = penlight({command, kDemo + "model.pt", picture, "--device", "vulkan", option},
                                     [] { setenv("LSAN_OPTIONS", "detect_leaks=0", 1); });  // The driver leaks.
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(on_vulkan("check", "--threads=1"),
              AllOf(HasSubstr("through Vulkan"), HasSubstr(" 0 on the CPU"), HasSubstr("the GPU agrees with the CPU")));
  const auto report = nlohmann::json::parse(on_vulkan("bench", "--json"));
  EXPECT_EQ(report.at("cpu_fallback_nodes"), 0);
  EXPECT_EQ(report.at("submits"), 1);
  EXPECT_EQ(report.at("device_allocations"), 0);
}
#endif

TEST_F(Program, ExitsWith1ForABadModelOrInput) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"run", "absent.pt"}, "absent.pt"},
      {{"inspect", kCount}, kCount},
      {{"run", kProbe, "absent.npy"}, "argument 1: \"absent.npy\" is not a JSON literal, and there is no such file"},
      {{"run", kProbe, kCount, "True"}, "true, false and null"},
      {{"run", kProbe, "[1, 2"}, "not valid JSON"},
      {{"run", kProbe, "9223372036854775808"}, "does not fit in int64"},
      {{"run", kProbe, std::string(5000, '[')}, "nested more than"},
      {{"run", kProbe, "fixtures"}, "Is a directory"},
      {{"run", kProbe, "3"}, "Tensor"},
      {{"run", kProbe, "--method", "predict"}, "predict"},
      {{"run", kProbe, kCount, "--labels", "absent.txt"}, "absent.txt: cannot open the file: No such file"},
      {{"run", kProbe, kCount, "--save", "absent/out.npz"}, "absent/out.npz: cannot create the file"},
      {{"run", kProbe, fixture("pictures/rgb.png"), "--resize", "28"}, "set both --resize and --crop"},
      {{"run", fixture("foreign.pt"), kCount}, "acme::warp"},
  };
  for (const auto& [words, message] : cases) EXPECT_THAT(complaint(words), HasSubstr(message));
}

TEST_F(Program, ShowsAModelsErrorWholeAndEscaped) {
  EXPECT_THAT(
      complaint({"run", kProbe, "--method", "complain", R"("a\u001b[2J")"}),
      AllOf(HasSubstr(kProbe + ": "), HasSubstr("a\\x1b[2J"), ContainsRegex("\n  in .*\n  at .*\\.py:[0-9]+: ")));
}

TEST_F(Program, GivesPyTorchsResult) {
  const NpzReader results = saved({"run", kProbe, fixture("arrays.npz:float32 fortran"), "--threads", "2"});
  EXPECT_THAT(results.read("0.0").shape(), ElementsAre(2, 3, 2));
  EXPECT_THAT(elements<float>(results.read("0.0")), Pointwise(FloatNear(1e-5), elements<float>(recorded("probe"))));
}

TEST_F(Program, PassesLiteralsExactlyAndSavesEveryLeaf) {
  const NpzReader results = saved({"run", kProbe, "--method", "echo", "-9223372036854775807", "-Infinity", "true",
                                   R"("é NaN")", "null", "[-3, [NaN, 1e-320]]", R"({"dict": [["b", 2], ["a", 1]]})"});
  EXPECT_THAT(results.names(), ElementsAre("0.0", "0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8"));
  EXPECT_THAT(results.read("0.0").shape(), ElementsAre());
  EXPECT_THAT(elements<int64_t>(results.read("0.0")), ElementsAre(-9223372036854775807));
  EXPECT_THAT(elements<double>(results.read("0.1")), ElementsAre(-std::numeric_limits<double>::infinity()));
  EXPECT_THAT(elements<bool>(results.read("0.2")), ElementsAre(true));
  EXPECT_THAT(elements<uint8_t>(results.read("0.3")), ElementsAre(0xC3, 0xA9, ' ', 'N', 'a', 'N'));
  EXPECT_THAT(elements<int64_t>(results.read("0.4")), ElementsAre(-3));
  EXPECT_THAT(elements<double>(results.read("0.5")), ElementsAre(testing::IsNan()));
  EXPECT_THAT(elements<double>(results.read("0.6")), ElementsAre(1e-320));
  EXPECT_THAT(elements<int64_t>(results.read("0.7")), ElementsAre(2));
  EXPECT_THAT(elements<int64_t>(results.read("0.8")), ElementsAre(1));
}

TEST_F(Program, PreparesPicturesWithTorchvisionsBits) {
  const std::vector<std::pair<std::string, Words>> cases = {
      {"shrunk", {"rgb.png", "--resize", "7", "--crop", "6"}},
      {"shrunk bicubic", {"rgb.png", "--resize", "5", "--crop", "2", "--interpolation", "bicubic"}},
      {"enlarged", {"rgb.png", "--crop", "3x8"}},
      {"enlarged bicubic", {"turned-6.jpg", "--resize", "15", "--crop", "12", "--interpolation", "bicubic"}},
      {"stretched", {"rgb.png", "--resize", "13x4", "--crop", "none", "--mean", "0.5", "--std", "0.25,0.5,2"}},
      {"cropped", {"rgb.png", "--resize", "none", "--crop", "8x9"}},
      {"grey", {"rgb.png", "--resize", "8", "--crop", "8", "--grey"}},
      {"tall", {"tall.png", "--resize", "20x3", "--crop", "none"}},
  };
  for (auto [name, words] : cases) {
    SCOPED_TRACE(name);
    words[0] = fixture("pictures/" + words[0]);
    words.insert(words.begin(), {"run", kProbe, "--method", "same"});
    expect_same_bits(saved(words).read("0.0"), recorded(name));
  }
  const Tensor plain = saved({"run", kProbe, "--method", "same", fixture("pictures/rgb.png")}).read("0.0");
  ASSERT_THAT(plain.shape(), ElementsAre(1, 3, 224, 224));
  expect_same_bits(Tensor::borrow(plain.data<float>().first(224), {224}), recorded("defaults, first row"));
}

TEST_F(Program, MakesCallsInOrderOnOneModule) {
  const Tensor picture = recorded("stretched");
  const std::string bytes(reinterpret_cast<const char*>(picture.bytes().data()), picture.bytes().size());
  scratch.write("picture.npy", npy_header(picture.dtype(), picture.shape()) + bytes);
  const std::string calls = calls_file(R"(
      {"method": "count", "args": []}, {"method": "count"},
      {"method": "same", "args": [{"tensor": "picture.npy", "channels_last": true, "requires_grad": true}]},
      {"method": "strides", "args": [{"tensor": "picture.npy", "channels_last": true}]},
      {"method": "same", "args": [{"tensor": "picture.npy", "dtype": "bfloat16"}]})");
  scratch.write("calls.json", "\xEF\xBB\xBF" + read_file(calls));

  const NpzReader results = saved({"run", kProbe, "--calls", calls});
  EXPECT_THAT(elements<int64_t>(results.read("0.0")), ElementsAre(1));
  EXPECT_THAT(elements<int64_t>(results.read("1.0")), ElementsAre(2));
  expect_same_bits(results.read("2.0"), picture);
  EXPECT_THAT(elements<int64_t>(results.read("3.1")), ElementsAre(1));
  EXPECT_THAT(elements<int64_t>(results.read("3.3")), ElementsAre(3));
  expect_same_bits(results.read("4.0"), picture.to(DType::BFloat16).to(DType::Float32));
}

TEST_F(Program, PointsAtTheMistakeInACallsFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "calls.json: the list of calls is empty"},
      {"\nNaN, {,}", "line 2, column 7"},
      {"{}, 3", "calls[1]: a call must be"},
      {R"({"arguments": []})", "the key \"arguments\" is not one of: method, args"},
      {R"({"args": [], "note": 1})", "the key \"note\" is not one of"},
      {R"({"args": [], "kwargs": {"scale": 3}})", "\"kwargs\" is not supported"},
      {R"({"method": 3})", "\"method\" must be a string, got 3"},
      {R"({"args": [1, {"a": 1}]})", "calls[0]: args[1]: an object must be"},
      {R"({"args": [{"dict": [[1]]}]})", "must be [key, value], got [1]"},
      {R"({"args": [{"tensor": "absent.npy"}]})", "absent.npy: cannot open"},
      {R"({"args": [{"tensor": "count.npy", "dtype": "half"}]})", "the dtype \"half\" is not one of"},
      {R"({"args": [{"tensor": "count.npy", "channels_last": true}]})", "needs 4 dimensions, but the tensor has 3"},
  };
  for (const auto& [calls, message] : cases) {
    EXPECT_THAT(complaint({"run", kProbe, "--calls", calls_file(calls)}), HasSubstr(message));
  }
}

TEST_F(Program, KeepsGoingPastAFailedCallIfAsked) {
  const std::string path = scratch.write("out.npz", "earlier");
  const std::string calls =
      calls_file(R"({"method": "count"}, {"method": "complain", "args": ["no"]}, {"method": "count"})");
  EXPECT_THAT(complaint({"run", kProbe, "--calls", calls, "--keep-going", "--save", path}),
              HasSubstr("1 of 3 calls failed"));
  EXPECT_THAT(elements<int64_t>(NpzReader(read_file(path)).read("2.0")), ElementsAre(2));
}

TEST_F(Program, SavesOnlyOnSuccessAndNeverOverTheModel) {
  const std::string path = scratch.write("out.npz", "earlier");
  const std::string calls = calls_file(R"({"method": "count"}, {"method": "complain", "args": ["no"]})");
  EXPECT_THAT(complaint({"run", kProbe, "--calls", calls, "--save", path}), HasSubstr("calls[1]"));
  EXPECT_EQ(read_file(path), "earlier");

  const std::string model = scratch.write("model.pt", read_file(kProbe));
  EXPECT_THAT(complaint({"run", model, kCount, "--save", model}), HasSubstr("would overwrite the model"));
}

TEST_F(Program, NeverSavesOverAnInput) {
  const std::string bytes = read_file(fixture("arrays.npz"));
  const std::string data = scratch.write("data.npz", bytes);
  EXPECT_THAT(complaint({"run", kProbe, data + ":float32 fortran", "--save", scratch.path("./data.npz")}),
              HasSubstr("would overwrite the input"));
  const std::string calls = calls_file(R"({"args": [{"tensor": "data.npz:float32 fortran"}]})");
  for (const std::string& input : {data, calls}) {
    EXPECT_THAT(complaint({"run", kProbe, "--calls", calls, "--save", input}), HasSubstr("would overwrite the input"));
  }
  EXPECT_EQ(read_file(data), bytes);
}

TEST_F(Program, ShowsASoundsRateAndResamplesIt) {
  Words words = {"run", kProbe, "--method", "same", fixture("sounds/16-bit.wav")};
  EXPECT_THAT(output(words), AllOf(HasSubstr("16-bit.wav: 16000 Hz"), HasSubstr("float32[2,10]")));
  words.insert(words.end(), {"--sample-rate", "8000"});
  EXPECT_THAT(output(words), AllOf(HasSubstr("resampled to 8000 Hz"), HasSubstr("float32[2,5]")));
}

TEST_F(Program, ChecksTheArgumentsOnItsCommandLineAgainstResults) {
  const std::string expected = scratch.path("expected.npz");
  output({"run", kProbe, kCount, "--save", expected});
  output({"check", kProbe, kCount, "--expect", expected});
  complaint({"check", kProbe, kCount, "3", "--expect", expected});
}

TEST_F(Program, CheckReportsWhatSixteenBitArithmeticChanges) {
  EXPECT_THAT(output({"check", kProbe, kCount, "--float16-arithmetic"}),
              AllOf(HasSubstr("forward, in 16 bits against 32:"), HasSubstr("result 0: ")));
  EXPECT_THAT(output({"check", kProbe, "--float16-arithmetic"}), HasSubstr("depends on the input"));
}

TEST_F(Program, TriesACallWhereTheFileDeclaresItsInputs) {
  EXPECT_THAT(output({"check", "fixtures/exported/nested_2_13.pt2"}), HasSubstr("forward: ran on zeros"));
  EXPECT_THAT(output({"check", "fixtures/exported/sizes_2_13.pt2"}), HasSubstr("forward: ran on zeros"));
  // Only a call shows that the operator lacks this dtype.
  const Outcome outcome = penlight({"check", "fixtures/exported/complex_erf_2_13.pt2"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("FAILS on zeros and ones"), HasSubstr("complex64 is not supported")));
}

TEST_F(Program, ShowsDeclaredArgumentsAndConstants) {
  EXPECT_THAT(output({"inspect", "fixtures/exported/nested_2_13.pt2"}),
              HasSubstr("{'image': float32[2], 'depth': float32[1]}"));
  EXPECT_THAT(output({"inspect", "fixtures/executorch/methods.pte"}), ContainsRegex("get_size.* = 7\n"));
}

TEST_F(Program, ReportsAFullDiskAndLeavesNoPartOfTheFile) {
  const auto limit_files_to = [](rlim_t bytes) {
    return [bytes] {
      const rlimit limit = {bytes, bytes};
      setrlimit(RLIMIT_FSIZE, &limit);
    };
  };
  const Outcome saving =
      penlight({"run", kProbe, "--method", "same", fixture("pictures/rgb.png"), "--save", scratch.path("out.npz")},
               limit_files_to(4096));
  EXPECT_EQ(saving.status, 1);
  EXPECT_THAT(saving.err, HasSubstr("out.npz: cannot write the file"));
  EXPECT_THAT(scratch.names(), ElementsAre());

  const Outcome printing = penlight({"run", "--help"}, limit_files_to(200));
  EXPECT_EQ(printing.status, 1);
  EXPECT_THAT(printing.err, HasSubstr("cannot write to standard output"));
}

TEST_F(Program, FinishesWhenItsReaderHasGone) {
  const Outcome outcome = penlight({"run", kProbe, kCount, "--save", scratch.path("out.npz")}, [] {
    std::array<int, 2> ends = {};
    if (pipe(ends.data()) != 0) _exit(126);
    close(ends[0]);
    dup2(ends[1], STDOUT_FILENO);
  });
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(scratch.names(), ElementsAre("out.npz"));
}

TEST_F(Program, BenchesWithJsonAndAProfile) {
  const auto json =
      nlohmann::json::parse(output({"bench", kProbe, kCount, "--runs", "3", "--threads", "1", "--profile", "--json"}));
  EXPECT_EQ(json.at("runs"), 3);
  EXPECT_EQ(json.at("threads"), 1);
  for (const char* key : {"load_ms", "first_call_ms", "min_ms", "median_ms", "p90_ms", "peak_rss_mb"}) {
    EXPECT_TRUE(json.at(key).is_number()) << key;
  }
  EXPECT_GT(json.at("peak_rss_mb").get<double>(), 1);
  EXPECT_EQ(json.at("plans_made"), 1);
  EXPECT_GT(json.at("traced_calls"), 0);
  EXPECT_THAT(json.at("profile").dump(), HasSubstr(R"("layer":"layer")"));
}

TEST_F(Program, BenchesTheFirstCallWithTheSameArgumentsEachRun) {
  const std::string calls =
      calls_file(R"({"method": "spoil", "args": [{"tensor": "count.npy"}]}, {"method": "complain", "args": ["no"]})");
  EXPECT_THAT(output({"bench", kProbe, "--calls", calls, "--runs", "3"}), HasSubstr("spoil: 3 runs"));
}

TEST_F(Program, Inspects) {
  EXPECT_THAT(output({"inspect", kProbe}),
              AllOf(HasSubstr("format: TorchScript"), HasSubstr("weights: 40 bytes"),
                    HasSubstr("forward(x: Tensor, scale: float = 2.0) -> Tensor"), HasSubstr("  aten::linear\n"),
                    HasSubstr(R"(notes.txt, 14 bytes: "red \x1b[31m text")"), Not(HasSubstr("not supported"))));
  EXPECT_THAT(output({"inspect", "--", fixture("foreign.pt")}),
              AllOf(HasSubstr("  acme::warp  (not supported)\n"), HasSubstr("  aten::relu\n")));
}

TEST_F(Program, CheckSaysWhatWillRun) {
  EXPECT_THAT(output({"check", kProbe}), HasSubstr("forward: has everything that it needs"));
  const Outcome outcome = penlight({"check", "fixtures/api/partly_foreign.pt"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("forward: cannot run"), HasSubstr("used by body.0, body.2\n"),
                    HasSubstr("usual: runs unless"), HasSubstr("warning: the model was saved in training")));
  EXPECT_THAT(outcome.err, HasSubstr("1 of its 2 methods cannot run"));
}

TEST_F(Program, CheckAlwaysFindsDamagedWeightsAndOthersUnlessToldNotTo) {
  std::string bytes = read_file("fixtures/torchscript/plain.pt");
  bytes.at(bytes.find("PK\7\10", bytes.find("data/0")) - 1) ^= 1;  // The weights end where their descriptor starts.
  const std::string model = scratch.write("damaged.pt", bytes);
  for (const char* command : {"check", "inspect"})
    EXPECT_THAT(complaint({command, model}), HasSubstr("its checksum is wrong"));
  output({"inspect", model, "--no-checksums"});
  complaint({"check", model, "--no-checksums"}, 2);
}

TEST_F(Program, HoldsAModelToItsLimits) {
  const std::string calls = calls_file(R"({"method": "spin", "args": [4000000000000000000]})");
  EXPECT_THAT(complaint({"run", "fixtures/api/bindings.pt", "--calls", calls, "--limit", "milliseconds=100"}),
              HasSubstr("over 100 ms"));
  EXPECT_THAT(complaint({"inspect", kProbe, "--limit", "speed=1"}, 2), HasSubstr("there is no limit speed"));
}

TEST_F(Program, CheckComparesResultsWithRecordedOnes) {
  const std::string recording = scratch.path("out.npz");
  const auto with_scale = [&](const std::string& scale) {
    const std::string arrays = scratch.write("arrays.npz", read_file(fixture("arrays.npz")));
    return calls_file(fmt::format(R"({{"args": [{{"tensor": "{}:float32 fortran"}}, {}]}})", arrays, scale));
  };
  saved({"run", kProbe, "--calls", with_scale("2")});
  EXPECT_THAT(output({"check", kProbe, "--calls", with_scale("2"), "--expect", recording}), HasSubstr("0.0 agrees"));

  const Words nearly = {"check", kProbe, "--calls", with_scale("2.002"), "--expect", recording};
  EXPECT_THAT(penlight(nearly).out, HasSubstr("0.0 DIFFERS: relative error 1.0e-03"));
  EXPECT_THAT(complaint(nearly), HasSubstr("1 of the results differ"));
  output({"check", kProbe, "--calls", with_scale("2.002"), "--expect", recording, "--tolerance", "2e-3"});
  EXPECT_THAT(penlight({"check", kProbe, "--calls", with_scale("NaN"), "--expect", recording}).out,
              HasSubstr("is nan"));
  EXPECT_THAT(penlight({"check", kProbe, "--calls", calls_file(R"({"method": "count"})"), "--expect", recording}).out,
              HasSubstr("but float32[2,3,2] was recorded"));
  EXPECT_THAT(complaint({"check", kProbe, "--expect", recording}), HasSubstr("missing argument 1"));
}

TEST_F(Program, DemoNamesTheHeldOutPicture) {
  const Outcome outcome = start({"../examples/demo.sh", PENLIGHT_PROGRAM});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("penlight run "), ContainsRegex("label\n +9 [^\n]* Ankle boot\n")));

  const NpzReader results =
      saved({"run", kDemo + "model.pt", kDemo + "picture.png", "--grey", "--resize", "28", "--crop", "28"});
  EXPECT_THAT(elements<float>(results.read("0.0")), Pointwise(FloatNear(1e-4), elements<float>(recorded("demo"))));
}

TEST_F(Program, ExampleInCppGivesTheSameAnswer) {
  const Outcome outcome = start({CLASSIFY_PROGRAM, kDemo + "model.pt", kDemo + "picture.pgm"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, fmt::format("class 9, logit {:.2f}\n", elements<float>(recorded("demo"))[9]));
}

}  // namespace
}  // namespace penlight::cli
