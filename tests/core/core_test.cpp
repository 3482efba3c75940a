#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "core/buffer.h"
#include "core/checksum.h"
#include "core/half.h"
#include "core/platform/thread_pool.h"
#include "core/scalar.h"
#include "core/site.h"
#include "core/view.h"

namespace penlight::impl {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Checksum, IsTheSameInOnePartAsByteByByte) {
  EXPECT_EQ(crc32_of(std::as_bytes(std::span(std::string_view("123456789")))), 0xcbf43926);
  std::vector<std::byte> bytes;
  uint32_t so_far = 7;
  for (int i = 0; i < 1500; ++i) {
    bytes.push_back(static_cast<std::byte>(i * i / 3));
    so_far = crc32_of({&bytes.back(), 1}, so_far);
    ASSERT_EQ(crc32_of(bytes, 7), so_far) << i;
  }
}

TEST(DType, PromotesAsPyTorchDoes) {
  EXPECT_EQ(promote_types(DType::UInt8, DType::Int8), DType::Int16);
  EXPECT_EQ(promote_types(DType::Int64, DType::Float16), DType::Float16);
  EXPECT_EQ(promote_types(DType::BFloat16, DType::Float16), DType::Float32);
  EXPECT_EQ(promote_types(DType::Complex64, DType::Float64), DType::Complex128);
  EXPECT_EQ(promote_types(DType::Bool, DType::Int8), DType::Int8);
  EXPECT_THAT([] { dtype_from_code(13); }, ThrowsMessage<Error>(HasSubstr("quint8")));
}

TEST(Half, RoundTripsEveryNumberAndRoundsTiesToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float low = Float16{bits}.widened();
    const float middle = (low + Float16{static_cast<uint16_t>(bits + 1)}.widened()) / 2;
    ASSERT_EQ(Float16::from(-low).bits, bits | 0x8000);
    ASSERT_EQ(Float16::from(middle).bits, bits + bits % 2);
    ASSERT_EQ(Float16::from(std::nextafter(middle, 1e9F)).bits, bits + 1);
  }
  EXPECT_EQ(Float16{0x3c00}.widened(), 1);
  EXPECT_EQ(Float16{1}.widened(), 0x1p-24);
  EXPECT_TRUE(std::isinf(Float16::from(65520).widened()));
  EXPECT_TRUE(std::isnan(Float16::from(NAN).widened()));
  EXPECT_EQ(BFloat16::from(257).widened(), 256);
  EXPECT_EQ(BFloat16::from(259).widened(), 260);
  EXPECT_TRUE(std::isnan(BFloat16::from(NAN).widened()));
}

TEST(Scalar, ConvertsAndPrintsLikePython) {
  int8_t byte = 0;
  Scalar(-1.9).store(&byte, DType::Int8);
  EXPECT_EQ(byte, -1);
  EXPECT_EQ(Scalar::load(&byte, DType::UInt8).to_int(), 255);
  EXPECT_EQ(to_string(Scalar::load(&byte, DType::Bool)), "True");
  EXPECT_EQ(Scalar(std::nan("")).to_int(), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(to_string(Scalar(2.0)), "2.0");
  EXPECT_EQ(to_string(Scalar::complex(1, -2)), "(1-2j)");
}

TEST(Dims, RefusesWhatCannotBeAShape) {
  EXPECT_EQ(broadcast_shapes({3, 1}, {2, 1, 0}), (Dims{2, 3, 0}));
  EXPECT_THAT([] { broadcast_shapes({3, 4}, {5}); }, ThrowsMessage<Error>(HasSubstr("[3,4] and [5]")));
  EXPECT_THROW(numel({2, -1}), Error);
  EXPECT_THROW(numel({int64_t{1} << 32, int64_t{1} << 32}), Error);
  EXPECT_THROW(Dims::iota(kMaxRank + 1), Error);
  EXPECT_THROW(wrap_dim(-3, 2), Error);
}

TEST(View, ReshapesOnlyWhereStridesCan) {
  const View rows{{4, 2, 3}, {10, 3, 1}, 5};
  EXPECT_EQ(rows.reshaped({2, 2, 6}), (View{{2, 2, 6}, {20, 10, 1}, 5}));
  EXPECT_EQ(rows.reshaped({8, 3}), std::nullopt);
  EXPECT_EQ(rows.reshaped({6, 4}), std::nullopt);
  EXPECT_EQ((View{{2, 6}, {1, 0}}).reshaped({2, 3, 2}), (View{{2, 3, 2}, {1, 0, 0}}));
}

TEST(View, KnowsItsOrderAndItsBounds) {
  const View image = View::dense({2, 3, 4, 5}, channels_last_order(4));
  EXPECT_EQ(image.strides, (Dims{60, 1, 15, 3}));
  EXPECT_EQ(image.memory_order(), (Dims{0, 2, 3, 1}));
  EXPECT_TRUE(image.is_dense());
  EXPECT_FALSE(image.is_contiguous());
  EXPECT_TRUE(image.fits_in(120));
  EXPECT_FALSE(image.fits_in(119));
  EXPECT_FALSE((View{{2}, {-1}, 1}).fits_in(2));
  EXPECT_FALSE((View{{kMaxElements}, {kMaxElements}}).fits_in(2));
}

TEST(Buffer, ReportsWhatItCannotGive) {
  EXPECT_THAT([] { Buffer::map_file("no/such.pt"); }, ThrowsMessage<Error>(HasSubstr("no/such.pt: No such file")));
  EXPECT_THAT([] { Buffer::map_file("."); }, ThrowsMessage<Error>(HasSubstr("directory")));
  EXPECT_THROW(Buffer::allocate(8).slice(4, 5), Error);
  EXPECT_THROW(Buffer::allocate(8).slice(0, 8).mutable_data(), Error);
}

TEST(Error, GivesTheCauseThenThePlaceThenTheHint) {
  struct OneLine : SourceMap {
    std::string describe(uint32_t position) const override { return "net.py:" + std::to_string(position); }
  };
  const OneLine source;
  const Error error = located({ErrorCode::InvalidArgument, "too wide", {}, "crop it"}, {"aten::f", "a.b", &source, 7});
  EXPECT_STREQ(error.what(), "aten::f: too wide\n  in layer a.b\n  at net.py:7\n  hint: crop it");
  EXPECT_STREQ(located(error, {"aten::g", "c"}).what(), error.what());
}

TEST(ThreadPool, RunsEachTaskOnceForCallersThatCompete) {
  ThreadPool pool(4);
  const auto call = [&] {
    for (int count = 0; count < 200; ++count) {
      std::vector<int> runs(count);
      std::array<std::atomic<int>, 4> busy{};
      pool.run(count, [&](int64_t index, int thread) {
        runs[index] += ++busy.at(thread);
        --busy.at(thread);
      });
      ASSERT_EQ(runs, std::vector(count, 1));
    }
  };
  std::thread other(call);
  call();
  other.join();
}

TEST(ThreadPool, RethrowsTheFirstFailureAndCarriesOn) {
  ThreadPool pool(3);
  const auto run = [&] { pool.run(50, [](int64_t index, int /*thread*/) { require(index < 20, "task {}", index); }); };
  for (int i = 0; i < 20; ++i) EXPECT_THAT(run, ThrowsMessage<Error>("task 20"));
}

}  // namespace
}  // namespace penlight::impl
