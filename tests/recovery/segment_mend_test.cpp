#include <gtest/gtest.h>

#include <random>

#include "core/machines/stream/mend.h"

namespace weir::stream {
namespace {

/// A segment as `MessageLog` would write it, with batches of all sizes.
struct Written {
  explicit Written(std::mt19937_64& random) {
    const std::size_t most_bytes = std::size_t{1} << (random() % 15);
    for (std::size_t left = 1 + random() % 60; left > 0; --left) {
      std::string run;
      const auto count = static_cast<std::uint32_t>(1 + random() % 5);
      for (std::uint32_t i = 0; i < count; ++i) {
        run += encode_string(Message{"t", std::string(random() % most_bytes, 'x')});
      }
      segment.newest += std::chrono::milliseconds(random() % 3);
      starts.push_back(bytes.size());
      batches.push_back({segment.end, count, segment.newest, Bytes(std::move(run))});
      append_batch(bytes, batches.back(), salt, bytes.size());
      segment.end = segment.end + count;
    }
    starts.push_back(bytes.size());
    segment.bytes = bytes.size() - storage::kPreambleBytes;
  }

  [[nodiscard]] MendedSegment mend(const std::string& contents) const {
    return mend_segment(log, segment, Bytes(contents));
  }

  MessageLog::State log{PartitionId(7), "s/0", 1U << 16U};
  MessageLog::Segment segment{Offset(100), Offset(100), 0, WallTime(std::chrono::years(50)),
                              {},          {}};
  SegmentSalt salt = salt_of(log.partition, segment.first);
  std::string bytes = storage::preamble(storage::kSegmentFormat);
  std::vector<wire::Batch> batches;
  /// Of each batch, and then the end.
  std::vector<std::size_t> starts;
};

std::string spoil(std::mt19937_64& random, std::string bytes) {
  for (std::size_t left = random() % 4; left > 0; --left) {
    const std::size_t at = random() % bytes.size();
    const std::size_t size = std::min(bytes.size() - at, std::size_t{1} << (random() % 20));
    const std::size_t from = random() % (bytes.size() - size + 1);
    // Zeros, or a misdirected write of sound frames.
    bytes.replace(at, size, random() % 2 == 0 ? std::string(size, '\0') : bytes.substr(from, size));
  }
  return bytes;
}

TEST(MendSegment, KeepsJustTheSoundBatchesAndEveryOffset) {
  for (std::uint64_t seed = 1; seed <= 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const Written written(random);
    const std::string damaged = spoil(random, written.bytes);
    const MendedSegment mended = written.mend(damaged);

    std::vector<MendedSegment::Loss> lost;
    for (std::size_t i = 0; i < written.batches.size(); ++i) {
      const wire::Batch& batch = written.batches[i];
      const auto frame_in = [&](std::string_view bytes) {
        return bytes.substr(written.starts[i], written.starts[i + 1] - written.starts[i]);
      };
      if (frame_in(damaged) == frame_in(written.bytes)) {
        ASSERT_TRUE(frame_in(mended.segment) == frame_in(written.bytes));
        continue;
      }
      if (lost.empty() || lost.back().end != batch.first) lost.push_back({batch.first, {}});
      lost.back().end = batch.first + batch.count;
    }
    ASSERT_TRUE(mended.lost == lost);

    Offset next = written.segment.first;
    WallTime newest;
    for (Bytes rest = Bytes(mended.segment).slice(storage::kPreambleBytes); !rest.empty();) {
      const Bytes frame = rest.slice(0, frame_size(rest.view()));
      ASSERT_TRUE(passes_checksum(frame, written.salt, mended.segment.size() - rest.size()));
      const wire::Batch batch = decode_batch(frame).value();
      ASSERT_EQ(std::exchange(next, batch.first + batch.count), batch.first);
      ASSERT_LE(std::exchange(newest, batch.timestamp), batch.timestamp);
      rest = rest.slice(frame.size());
    }
    ASSERT_EQ(next, written.segment.end);
    ASSERT_EQ(newest, written.segment.newest);

    const MendedSegment again = written.mend(mended.segment);
    ASSERT_TRUE(again.segment == mended.segment && again.index == mended.index);
    ASSERT_TRUE(again.lost == lost);
  }
}

}  // namespace
}  // namespace weir::stream
