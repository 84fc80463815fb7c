#include "core/base/archive.h"

#include <gtest/gtest.h>

#include <limits>

#include "core/wire/protocol.h"
#include "sim/world/rng.h"

namespace weir {
namespace {

using namespace std::string_literals;

struct Old {
  std::string name;
  void serialize(auto& archive) { archive(name); }
};

struct New {
  std::string name;
  std::int64_t added = -7;
  void serialize(auto& archive) { archive(name, added); }
};

TEST(Archive, ReaderSkipsFieldsThatItDoesNotKnow) {
  const auto read = decode<std::vector<Old>>(encode(std::vector<New>{{"a", 1}, {"b", 2}}));
  ASSERT_TRUE(read);
  EXPECT_EQ(read->at(1).name, "b");
}

TEST(Archive, MissingFieldsKeepTheirDefaults) {
  const auto read = decode<std::vector<New>>(encode(std::vector<Old>{{"a"}, {"b"}}));
  ASSERT_TRUE(read);
  EXPECT_EQ(read->at(1).name, "b");
  EXPECT_EQ(read->at(0).added, -7);
}

TEST(Archive, IntegersSurviveAtTheirExtremes) {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::vector<std::int64_t> values{Limits::min(), -1, 0, 63, 64, Limits::max()};
  EXPECT_EQ(decode<std::vector<std::int64_t>>(encode(values)), values);
  EXPECT_EQ(decode<std::uint64_t>(encode(~std::uint64_t{0})), ~std::uint64_t{0});
  EXPECT_FALSE(decode<std::uint8_t>(encode(256U)));
}

TEST(Archive, EncodingIsFrozen) {
  std::string frame;
  wire::Hello first = wire::hello();
  first.oldest_version = first.newest_version = 1;
  encode_frame(frame, wire::Frame(first));
  EXPECT_EQ(frame.substr(0, 4), "\x11\0\0\0"s);
  EXPECT_EQ(frame.substr(8), "\0\x0c\0\0\0\x04weir\x01\x01\0\0\0\0\0"s);
  EXPECT_TRUE(frame_intact(frame));
  EXPECT_EQ(crc32c("6789", crc32c("12345")), 0xe3069283U);  // CRC32C's check value.
}

TEST(Archive, ChecksumsOfShortAndLongRunsFollowThePolynomial) {
  std::string bytes;
  std::uint32_t state = ~0U;
  while (bytes.size() < 600) {
    ASSERT_EQ(crc32c(bytes), ~state) << bytes.size();
    const std::size_t third = bytes.size() / 3;
    ASSERT_EQ(crc32c(bytes.substr(third), crc32c(bytes.substr(0, third))), ~state) << bytes.size();
    bytes += static_cast<char>(mix(1, bytes.size()));
    state ^= static_cast<unsigned char>(bytes.back());
    for (int bit = 0; bit < 8; ++bit) state = state >> 1U ^ (state % 2 == 0 ? 0 : 0x82f63b78U);
  }
}

TEST(Archive, NumbersOfEveryWidthTakeSevenBitsAByteWithTheLowestFirst) {
  for (unsigned width = 1; width <= 64; ++width) {
    const std::uint64_t top = std::uint64_t{1} << (width - 1);
    for (const std::uint64_t value : {top, top | (top - 1), top | mix(0, width) % top}) {
      std::string expected;
      for (unsigned at = 0; at < width; at += 7) {
        expected += static_cast<char>((value >> at & 0x7fU) | (at + 7 < width ? 0x80U : 0));
      }
      EXPECT_EQ(encode_string(value), expected) << value;
      EXPECT_EQ(encode_string(std::pair(value, value)), expected + expected) << value;
      EXPECT_EQ(decode<std::uint64_t>(Bytes(expected)), value);
      EXPECT_EQ(decode<std::uint64_t>(Bytes(expected + std::string(9, '\xff'))), value);
      EXPECT_FALSE(decode<std::uint64_t>(Bytes(expected).slice(0, expected.size() - 1))) << value;
    }
  }
}

TEST(Archive, NumbersThatOverflowOrNeverEndAreRefused) {
  const std::string nine(9, '\xff');
  EXPECT_FALSE(decode<std::uint64_t>(Bytes(nine)));
  EXPECT_FALSE(decode<std::uint64_t>(Bytes(nine + '\x02')));
  EXPECT_FALSE(decode<std::uint64_t>(Bytes(nine + "\x81\0"s)));
}

TEST(Archive, NothingIsReadAfterAFailureInsideAStruct) {
  const Bytes bytes("\x01\0\0\0\x09"s + encode_string(Old{"next"}));
  Decoder decoder(bytes);
  Old broken;
  Old next;
  decoder(broken, next);
  EXPECT_TRUE(decoder.failed() && decoder.at_end());
  EXPECT_EQ(next.name, "");
}

static_assert(FieldsOf<New, std::string, std::int64_t>);
static_assert(!FieldsOf<New, std::int64_t, std::string>);
static_assert(!FieldsOf<New, std::string, std::uint64_t>);
static_assert(!FieldsOf<New, std::string>);

TEST(Archive, FieldsAreEncodedAsTheirStruct) {
  // On both sides of the size of the encoder's own buffer.
  for (std::size_t size = 230; size < 270; ++size) {
    const New value{std::string(size, 'x'), 5};
    EXPECT_EQ(encode(fields_of<New>(value.name, value.added)).view(), encode_string(value));
  }
  const wire::RequestId id(3);
  const wire::RequestBody request = wire::GetMap{"home"};
  EXPECT_EQ(encode(wire::frame_of(id, request)), encode(wire::Frame(wire::Request{id, request})));
  const wire::ResponseBody reply = wire::NotLeader{NodeId(2)};
  EXPECT_EQ(encode(wire::frame_of(id, reply)), encode(wire::Frame(wire::Response{id, reply})));
}

TEST(Archive, SizesAreNotTrusted) {
  const Bytes two_gibibytes = encode(std::uint64_t{2} << 30U);
  EXPECT_FALSE(decode<std::string>(two_gibibytes));
  EXPECT_FALSE(decode<std::vector<New>>(two_gibibytes));
  EXPECT_FALSE(decode<Old>(Bytes("\xff\xff\xff\x7f")));
  EXPECT_FALSE(decode<wire::Frame>(encode(99U)));
  // Each element is one byte here, and far more in memory.
  using Wide = std::vector<std::optional<wire::Write>>;
  EXPECT_FALSE(decode<Wide>(encode(std::vector<std::optional<Old>>(100'000))));
}

TEST(Archive, DamagedFramesAreRefusedOrDecodedWithinBounds) {
  const std::string good = encode_string(wire::Frame(
      wire::Request{wire::RequestId(3), wire::Write{{}, {}, "id", {}, {}, Bytes("command")}}));
  sim::Rng rng(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bad = good;
    const std::size_t place = rng.next() % bad.size();
    bad[place] = static_cast<char>(rng.next());
    refused += decode<wire::Frame>(Bytes(bad)) ? 0 : 1;
    ASSERT_FALSE(decode<wire::Frame>(Bytes(good.substr(0, place))));
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace weir
