// The formats are those of DWARF 5, section 6.4, and of the Linux Standard Base's "Exception Frames".
#include "runtime/profiler/unwind/frame_rule.h"

#include <dlfcn.h>
#include <dwarf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "common/sys/loaded_modules.h"
#include "common/sys/loaded_objects.h"
#include "common/units.h"
#include "runtime/profiler/unwind/walk.h"
#include "runtime/resident/kernel_signals.h"

namespace carpool::runtime {
namespace {

#ifdef __aarch64__
constexpr std::uint64_t kSpRegister = 31;
constexpr std::uint64_t kFpRegister = 29;
#else  // x86-64. No table is read on any other.
constexpr std::uint64_t kSpRegister = 7;
constexpr std::uint64_t kFpRegister = 6;
#endif

class Cursor {
 public:
  explicit Cursor(const std::uint8_t* at) : at_(at) {}

  const std::uint8_t* at() const { return at_; }
  void skip(std::size_t bytes) { at_ += bytes; }

  template <typename Number>
  Number fixed() {
    Number value;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }

  std::uint64_t unsigned_leb() { return leb(false); }
  std::int64_t signed_leb() { return static_cast<std::int64_t>(leb(true)); }

  // The number in a pointer of this encoding, without what it is relative to.
  std::uint64_t encoded(std::uint8_t encoding) {
    switch (encoding & 7U) {
      case DW_EH_PE_uleb128: return leb((encoding & DW_EH_PE_signed) != 0);
      case DW_EH_PE_udata2: return fixed<std::uint16_t>();
      case DW_EH_PE_udata4: return fixed<std::uint32_t>();
      default: return fixed<std::uint64_t>();
    }
  }

  std::span<const std::uint8_t> block() {
    const std::size_t bytes = unsigned_leb();
    skip(bytes);
    return {at_ - bytes, bytes};
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80U) != 0) continue;
      return is_signed && (byte & 0x40U) != 0 && shift < 57 ? value | ~std::uint64_t{0} << (shift + 7)
                                                            : value;
    }
    return value;
  }

  const std::uint8_t* at_;
};

// What the functions of one compilation unit share: a CIE.
struct CommonEntry {
  std::uint64_t code_unit = 1;
  std::int64_t data_unit = 0;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation = false;
  bool is_signal_frame = false;
  const std::uint8_t* instructions = nullptr;
  const std::uint8_t* end = nullptr;
};

CommonEntry read_common_entry(Cursor cursor) {
  CommonEntry entry;
  const auto length = cursor.fixed<std::uint32_t>();
  entry.end = cursor.at() + length;
  cursor.skip(sizeof(std::uint32_t) + 1);
  const std::string_view augmentation(reinterpret_cast<const char*>(cursor.at()));
  cursor.skip(augmentation.size() + 1);
  entry.code_unit = cursor.unsigned_leb();
  entry.data_unit = cursor.signed_leb();
  entry.return_register = cursor.unsigned_leb();
  entry.has_augmentation = augmentation.starts_with('z');
  if (entry.has_augmentation) {
    Cursor data(cursor.block().data());
    for (const char letter : augmentation) {
      if (letter == 'R') entry.pointer_encoding = data.fixed<std::uint8_t>();
      if (letter == 'L') data.skip(1);
      if (letter == 'P') data.encoded(data.fixed<std::uint8_t>());
      if (letter == 'S') entry.is_signal_frame = true;
    }
  }
  entry.instructions = cursor.at();
  return entry;
}

// Runs call frame instructions up to one address, and follows only the registers that a walk needs.
class RuleMachine {
 public:
  RuleMachine(const CommonEntry& common, std::uintptr_t start, std::uintptr_t pc)
      : common_(common), location_(start), pc_(pc) {
    run(Cursor(common.instructions), common.end);
    initial_ = rule_;
  }

  FrameRule run(Cursor cursor, const std::uint8_t* end) {
    while (cursor.at() < end && location_ <= pc_) {
      if (!step(cursor)) return {};
    }
    return rule_;
  }

 private:
  using Base = FrameRule::Base;
  using Saved = FrameRule::Saved;
  // clang-format off
  static constexpr auto kTakeARegister = std::to_array<std::uint8_t>({
      DW_CFA_offset_extended, DW_CFA_restore_extended, DW_CFA_undefined, DW_CFA_same_value, DW_CFA_register,
      DW_CFA_def_cfa, DW_CFA_def_cfa_register, DW_CFA_expression, DW_CFA_offset_extended_sf, DW_CFA_def_cfa_sf,
      DW_CFA_val_offset, DW_CFA_val_offset_sf, DW_CFA_val_expression});
  // clang-format on

  bool step(Cursor& in) {
    const auto code = in.fixed<std::uint8_t>();
    const std::uint64_t operand = code & 0x3fU;
    const auto scaled = [this](auto units) { return static_cast<std::int64_t>(units) * common_.data_unit; };
    switch (code & 0xc0U) {
      case DW_CFA_advance_loc: advance(operand); return true;
      case DW_CFA_offset: save(operand, Saved::at_base, scaled(in.unsigned_leb())); return true;
      case DW_CFA_restore: restore(operand); return true;
      default: break;
    }
    const std::uint64_t reg =
        std::count(kTakeARegister.begin(), kTakeARegister.end(), code) > 0 ? in.unsigned_leb() : 0;
    // clang-format off
    switch (code) {
      case DW_CFA_nop: case DW_CFA_GNU_window_save: break;  // On Arm, the second is negate_ra_state.
      case DW_CFA_advance_loc1: advance(in.fixed<std::uint8_t>()); break;
      case DW_CFA_advance_loc2: advance(in.fixed<std::uint16_t>()); break;
      case DW_CFA_advance_loc4: advance(in.fixed<std::uint32_t>()); break;
      case DW_CFA_offset_extended: save(reg, Saved::at_base, scaled(in.unsigned_leb())); break;
      case DW_CFA_restore_extended: restore(reg); break;
      case DW_CFA_undefined: save(reg, Saved::lost, 0); break;
      case DW_CFA_same_value: save(reg, Saved::in_register, 0); break;
      case DW_CFA_register: case DW_CFA_val_offset: case DW_CFA_val_offset_sf:
        in.unsigned_leb(); save(reg, Saved::lost, 0); break;
      case DW_CFA_remember_state: return push_state();
      case DW_CFA_restore_state: return pop_state();
      case DW_CFA_def_cfa: base_on(reg); base_at(in.unsigned_leb()); break;
      case DW_CFA_def_cfa_register: base_on(reg); break;
      case DW_CFA_def_cfa_offset: base_at(in.unsigned_leb()); break;
      case DW_CFA_def_cfa_expression: base_by(in.block()); break;
      case DW_CFA_expression: save_by(reg, in.block()); break;
      case DW_CFA_offset_extended_sf: save(reg, Saved::at_base, scaled(in.signed_leb())); break;
      case DW_CFA_def_cfa_sf: base_on(reg); base_at(scaled(in.signed_leb())); break;
      case DW_CFA_def_cfa_offset_sf: base_at(scaled(in.signed_leb())); break;
      case DW_CFA_val_expression: in.block(); save(reg, Saved::lost, 0); break;
      case DW_CFA_GNU_args_size: in.unsigned_leb(); break;
      default: return false;
    }
    // clang-format on
    return true;
  }

  void advance(std::uint64_t units) { location_ += units * common_.code_unit; }

  void save(std::uint64_t reg, Saved where, std::int64_t offset) {
    if (reg == kFpRegister) {
      rule_.fp = where;
      rule_.fp_offset = static_cast<std::int32_t>(offset);
    } else if (reg == common_.return_register) {
      rule_.return_address = where;
      rule_.return_offset = static_cast<std::int32_t>(offset);
    }
  }

  void restore(std::uint64_t reg) {
    if (reg == kFpRegister) return save(reg, initial_.fp, initial_.fp_offset);
    save(reg, initial_.return_address, initial_.return_offset);
  }

  void base_on(std::uint64_t reg) {
    rule_.base = reg == kSpRegister ? Base::from_sp : Base::unknown;
    if (reg == kFpRegister) rule_.base = Base::from_fp;
  }

  void base_at(std::int64_t offset) { rule_.base_offset = static_cast<std::int32_t>(offset); }

  // Compilers use two expressions: one for a realigned stack, and one for the linker's stubs.
  void base_by(std::span<const std::uint8_t> expression) {
    constexpr std::size_t kStubExpressionBytes = 11;
    constexpr std::uintptr_t kStubPushesAt = 11;
    Cursor in(expression.data());
    const auto first = in.fixed<std::uint8_t>();
    base_at(in.signed_leb());
    rule_.base = Base::unknown;
    if (first == DW_OP_breg0 + kFpRegister && in.at() == &expression.back() && *in.at() == DW_OP_deref) {
      rule_.base = Base::stored_at_fp;
    } else if (first == DW_OP_breg0 + kSpRegister && expression.size() == kStubExpressionBytes) {
      rule_.base = Base::from_sp;
      if (pc_ % 16 >= kStubPushesAt) rule_.base_offset += sizeof(void*);
    }
  }

  void save_by(std::uint64_t reg, std::span<const std::uint8_t> expression) {
    Cursor in(expression.data());
    const bool is_from_fp = in.fixed<std::uint8_t>() == DW_OP_breg0 + kFpRegister;
    const std::int64_t offset = in.signed_leb();
    save(reg, is_from_fp && in.at() == expression.data() + expression.size() ? Saved::at_fp : Saved::lost,
         offset);
  }

  bool push_state() {
    if (depth_ == remembered_.size()) return false;
    remembered_[depth_++] = rule_;
    return true;
  }

  bool pop_state() {
    if (depth_ == 0) return false;
    rule_ = remembered_[--depth_];
    return true;
  }

  const CommonEntry& common_;
  std::uintptr_t location_;
  std::uintptr_t pc_;
  FrameRule rule_;
  FrameRule initial_;
  std::array<FrameRule, 4> remembered_{};
  std::size_t depth_ = 0;
};

struct TableHead {
  std::array<std::uint8_t, 4> version_and_encodings;
  std::int32_t frames;
  std::uint32_t rows;
};

struct TableRow {
  std::int32_t function;
  std::int32_t entry;
};

struct CodeRange {
  std::uintptr_t start;
  std::size_t bytes;
  std::uintptr_t table;
  std::optional<std::uintptr_t> fingerprint;
};
using ModuleSnapshot = std::vector<CodeRange>;
std::atomic<const ModuleSnapshot*> module_snapshot = nullptr;
std::atomic<int> snapshot_readers = 0;

// What glibc's _dl_find_object fills in, on x86-64 and Arm64. It is found by name, since it came with 2.35.
struct FoundObject {
  std::uint64_t flags;
  void* start;
  void* end;
  void* link_map;
  void* table;
  std::array<std::uint64_t, 7> reserved;
};
std::atomic<int (*)(void*, FoundObject*)> find_object = nullptr;
#if defined(DLFO_EH_SEGMENT_TYPE) && (defined(__x86_64__) || defined(__aarch64__))
static_assert(sizeof(FoundObject) == sizeof(struct dl_find_object) &&
              offsetof(FoundObject, table) == offsetof(struct dl_find_object, dlfo_eh_frame));
#endif

// The word with the table's number of rows, read so that it cannot fault. It shows that a module has gone.
std::optional<std::uintptr_t> fingerprint_of_table(std::uintptr_t table) {
  return OwnStack()(round_down(table + offsetof(TableHead, rows), sizeof table));
}

// `table` is the .eh_frame_hdr of the loaded module that holds `pc`, or null. Safe in a signal handler.
FrameRule rule_in_table(const void* table, std::uintptr_t pc) {
  constexpr std::array<std::uint8_t, 4> kWhatLinkersWrite{
      1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
  const auto* head = static_cast<const TableHead*>(table);
  if (!kKnowsProcessor || head == nullptr || head->version_and_encodings != kWhatLinkersWrite) return {};
  const auto origin = reinterpret_cast<std::uintptr_t>(table);
  const auto* rows = reinterpret_cast<const TableRow*>(head + 1);
  const TableRow* after =
      std::upper_bound(rows, rows + head->rows, static_cast<std::int64_t>(pc - origin),
                       [](std::int64_t at, const TableRow& row) { return at < row.function; });
  if (after == rows) return {};

  const std::uintptr_t start = origin + after[-1].function;
  Cursor entry(static_cast<const std::uint8_t*>(table) + after[-1].entry);
  const auto length = entry.fixed<std::uint32_t>();
  if (length == UINT32_MAX) return {};
  const std::uint8_t* fields = entry.at();
  const CommonEntry common = read_common_entry(Cursor(fields - entry.fixed<std::uint32_t>()));
  entry.encoded(common.pointer_encoding);
  if (pc - start >= entry.encoded(common.pointer_encoding) || common.is_signal_frame) return {};
  if (common.has_augmentation) entry.block();

  FrameRule rule = RuleMachine(common, start, pc).run(entry, fields + length);
  rule.into_function = static_cast<std::uint32_t>(pc - start);
  return rule;
}

}  // namespace

FrameRule rule_at(std::uintptr_t pc) {
  FrameRule rule;
  for_each_module([&](const dl_phdr_info& module) {
    bool holds_it = false;
    const void* table = nullptr;
    for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      const std::uintptr_t start = module.dlpi_addr + segment.p_vaddr;
      holds_it |= segment.p_type == PT_LOAD && pc - start < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME) table = reinterpret_cast<const void*>(start);
    }
    if (holds_it) rule = rule_in_table(table, pc);
    return !holds_it;
  });
  return rule;
}

void snapshot_modules() {
  auto snapshot = std::make_unique<ModuleSnapshot>();
  for_each_module([&](const dl_phdr_info& module) {
    const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
    const auto table = std::find_if(segments.begin(), segments.end(),
                                    [](const auto& segment) { return segment.p_type == PT_GNU_EH_FRAME; });
    if (table == segments.end()) return true;
    const std::uintptr_t address = module.dlpi_addr + table->p_vaddr;
    for (const auto& segment : segments) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
        snapshot->push_back(
            {module.dlpi_addr + segment.p_vaddr, segment.p_memsz, address, fingerprint_of_table(address)});
    }
    return true;
  });
  // A handler may still read an old one, so they go when none is reading.
  static auto& retired = *new std::vector<std::unique_ptr<const ModuleSnapshot>>;
  retired.emplace_back(module_snapshot.exchange(snapshot.release()));
  if (snapshot_readers == 0) retired.clear();
}

FrameRule rule_in_snapshot(std::uintptr_t pc) {
  std::optional<CodeRange> code;
  ++snapshot_readers;
  if (const ModuleSnapshot* snapshot = module_snapshot) {
    const auto found = std::ranges::find_if(
        *snapshot, [pc](const CodeRange& entry) { return pc - entry.start < entry.bytes; });
    if (found != snapshot->end()) code = *found;
  }
  --snapshot_readers;
  if (!code || !code->fingerprint || fingerprint_of_table(code->table) != code->fingerprint) return {};
  return rule_in_table(reinterpret_cast<const void*>(code->table), pc);
}

void prepare_rules_for_handlers() {
  static const bool has_find_object = [] {
    find_object = reinterpret_cast<int (*)(void*, FoundObject*)>(dlsym(RTLD_DEFAULT, "_dl_find_object"));
    return find_object != nullptr;
  }();
  static std::uint64_t known_objects = 0;
  if (has_find_object) return;
  if (const std::uint64_t objects = objects_ever_loaded(); std::exchange(known_objects, objects) != objects)
    snapshot_modules();
}

FrameRule rule_in_handler(std::uintptr_t pc) {
  const auto find = find_object.load(std::memory_order_relaxed);
  if (find == nullptr) return rule_in_snapshot(pc);
  FoundObject module{};
  return find(reinterpret_cast<void*>(pc), &module) == 0 ? rule_in_table(module.table, pc) : FrameRule{};
}

}  // namespace carpool::runtime
