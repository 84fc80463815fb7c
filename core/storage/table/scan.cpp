#include "core/storage/table/scan.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/assert.h"

namespace weir::table {
namespace {

/// Reads grow from the first size to the second, since many scans want only a few rows.
constexpr std::uint32_t kFirstReadBytes = std::uint32_t{16} << 10U;
constexpr std::uint32_t kScanReadBytes = std::uint32_t{256} << 10U;

class Scan : public std::enable_shared_from_this<Scan> {
 public:
  Scan(Files files, Bytes newest, std::vector<ScanInput> inputs, RowVisitor visit,
       Completion<std::optional<std::string>> done)
      : files_(std::move(files)), visit_(std::move(visit)), done_(std::move(done)) {
    cursors_.reserve(inputs.size() + 1);
    Cursor& first = cursors_.emplace_back();
    first.bytes = std::move(newest);
    const bool decoded = first.take(first.bytes);
    WEIR_ASSERT(decoded);
    for (ScanInput& input : inputs) cursors_.push_back({std::move(input)});
  }

  void begin() {
    ++reading_;
    for (Cursor& cursor : cursors_) refill(cursor);
    on_read();
  }

 private:
  struct Cursor {
    ScanInput input;
    std::size_t file = 0;
    /// Where the next read of the file starts. Zero until that is known.
    std::uint32_t at = 0;
    std::uint32_t read_bytes = kFirstReadBytes;
    Bytes bytes{};
    std::vector<Row> rows{};
    std::size_t next = 0;

    [[nodiscard]] const Layout& layout() const { return input.files[file]; }
    [[nodiscard]] const Row& row() const { return rows[next]; }
    [[nodiscard]] bool take(const Bytes& block) {
      return for_each_row(block, [this](const Row& each) {
        if (!rows.empty() || each.key >= input.from) rows.push_back(each);
        return true;
      });
    }
  };

  /// Orders the heap so that its top has the lowest key, and of equal keys the newest row.
  static bool later(const Cursor* one, const Cursor* other) {
    const int order = one->row().key.compare(other->row().key);
    return order != 0 ? order > 0 : one > other;
  }

  /// Puts the cursor back among the others, unless it has ended. That may have to wait for a read.
  void refill(Cursor& cursor) {
    if (cursor.next < cursor.rows.size()) {
      heap_.push_back(&cursor);
      return std::push_heap(heap_.begin(), heap_.end(), later);
    }
    cursor.rows.clear();
    cursor.next = 0;
    if (cursor.at != 0 && cursor.at == cursor.layout().index_at) {
      ++cursor.file;
      cursor.at = 0;
    }
    if (cursor.file == cursor.input.files.size()) return;
    if (cursor.at == 0 && cursor.layout().first < cursor.input.from) return seek(cursor);
    if (cursor.at == 0) cursor.at = storage::kPreambleBytes;
    read_blocks(cursor,
                std::exchange(cursor.read_bytes, std::min(4 * cursor.read_bytes, kScanReadBytes)));
  }

  void read(Cursor& cursor, std::uint32_t at, std::uint32_t size, auto use) {
    ++reading_;
    files_.read(cursor.layout().number, at, size,
                [this, self = shared_from_this(), &cursor, at, use](const Result<Bytes>& bytes) {
                  if (!bytes) failure_ = bytes.error();
                  if (!failure_ && !use(*bytes)) {
                    failure_ = files_.damaged(cursor.layout().number, at);
                  }
                  on_read();
                });
  }

  void seek(Cursor& cursor) {
    const Extent index = cursor.layout().index();
    read(cursor, index.at, index.size, [this, &cursor, index](const Bytes& page) {
      const Layout& layout = cursor.layout();
      if (!page_intact(page.view(), files_.salt(layout.number), index.at)) return false;
      const auto block = layout.block_of(page.view().substr(kFrameHeaderBytes), cursor.input.from);
      if (!block) return false;
      cursor.at = block->at;
      refill(cursor);
      return true;
    });
  }

  void read_blocks(Cursor& cursor, std::uint32_t wanted) {
    const std::uint32_t left = cursor.layout().index_at - cursor.at;
    read(cursor, cursor.at, std::min(wanted, left), [this, &cursor, left](Bytes rest) {
      if (rest.size() < kFrameHeaderBytes || frame_size(rest.view()) > left) return false;
      if (const std::size_t first = frame_size(rest.view()); first > rest.size()) {
        read_blocks(cursor, static_cast<std::uint32_t>(first));
        return true;
      }
      cursor.bytes = rest;
      const Salt salt = files_.salt(cursor.layout().number);
      while (rest.size() >= kFrameHeaderBytes && frame_size(rest.view()) <= rest.size()) {
        const Bytes page = rest.slice(0, frame_size(rest.view()));
        if (!page_intact(page.view(), salt, cursor.at)) return false;
        if (!cursor.take(page.slice(kFrameHeaderBytes))) return false;
        cursor.at += static_cast<std::uint32_t>(page.size());
        rest = rest.slice(page.size());
      }
      refill(cursor);
      return true;
    });
  }

  void on_read() {
    if (--reading_ > 0) return;
    if (failure_) return done_(fail(*failure_));
    // A cursor that is being read may bring the lowest key.
    while (reading_ == 0 && !heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end(), later);
      Cursor& cursor = *heap_.back();
      heap_.pop_back();
      const Row& row = cursor.rows[cursor.next++];
      if (!visited_ || row.key > *visited_) {
        if (!visit_(row)) return done_(std::string(row.key));
        visited_ = row.key;
      }
      refill(cursor);
    }
    if (reading_ == 0) done_(std::nullopt);
  }

  Files files_;
  RowVisitor visit_;
  Completion<std::optional<std::string>> done_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> heap_;
  std::optional<std::string> visited_;
  std::size_t reading_ = 0;
  std::optional<Error> failure_;
};

}  // namespace

void scan(const Files& files, Bytes newest, std::vector<ScanInput> inputs, RowVisitor visit,
          Completion<std::optional<std::string>> done) {
  std::make_shared<Scan>(files, std::move(newest), std::move(inputs), std::move(visit),
                         std::move(done))
      ->begin();
}

}  // namespace weir::table
