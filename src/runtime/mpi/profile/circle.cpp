#include "runtime/mpi/profile/circle.h"

#include <algorithm>
#include <map>
#include <new>

#include "common/hash.h"
#include "runtime/mpi/host/recent_lookups.h"

namespace carpool::runtime {
namespace {

// Circles past this budget remember only a few peers, and ask the MPI for the rest.
constexpr std::size_t kMostTranslations = 256 * 1024;
constexpr std::size_t kFewTranslations = 16;
constexpr std::size_t kMostListedCircles = 1024;

struct AllCircles {
  Layout layout;
  int rank;
  OwnedGroup group;
  OwnedCommKey comm_key;
  Owned<int, &Mpi::Win_free_keyval> window_key;
  std::atomic<std::size_t> translations = 0;
  std::mutex attaching{};
  std::mutex listing{};  // Taken inside the MPI's callbacks, so never held around an MPI call.
  std::multimap<std::uint64_t, Circle*> live{};
};
AllCircles* all_circles = nullptr;

thread_local constinit std::uint64_t origin_of_expected_copy = 0;

// MPICH's handles are all of one type, so the accessors tell the two kinds apart.
template <typename Handle, auto Get, auto Set>
struct CircleAttribute {
  using Recent = RecentLookups<Handle, CircleAttribute>;

  static int forget(Handle handle, int /*key*/, void* attribute, void* /*extra*/) {
    Recent::forget_all();
    if (!call_in_progress.is_active.load(std::memory_order_relaxed)) being_freed = handle;
    delete static_cast<CircleAttribute*>(attribute);
    return MPI_SUCCESS;
  }

  static int copy(Handle /*old*/, int /*key*/, void* /*extra*/, void* in, void* out, int* copied) {
    *copied = 0;
    const std::uint64_t origin = std::exchange(origin_of_expected_copy, 0);
    if (origin == 0) return MPI_SUCCESS;
    try {
      *static_cast<void**>(out) =
          new CircleAttribute{static_cast<CircleAttribute*>(in)->circle->copy(origin)};
      *copied = 1;
    } catch (const std::exception&) {
      // The copy gets a circle at its first call.
    }
    return MPI_SUCCESS;
  }

  template <typename Make>
  static Circle* find_or_attach(Handle handle, int key, const Make& make) {
    CircleAttribute* attribute = Recent::find(handle);
    if (attribute != nullptr) [[likely]]
      return attribute->circle.get();
    const std::lock_guard lock(all_circles->attaching);
    if (handle == being_freed) return nullptr;
    if (query<int>(mpi().*Get, handle, key, &attribute) == 0) {
      auto fresh = std::make_unique<CircleAttribute>(CircleAttribute{make()});
      check((mpi().*Set)(handle, key, fresh.get()));
      attribute = fresh.release();
    }
    Recent::remember(handle, attribute);
    return attribute->circle.get();
  }

  // The user's delete callbacks may still make calls on it, and nothing would delete a new attribute. Calls
  // inside a recorded one are not described, so this is for a free that has gone past Carpool.
  static inline thread_local constinit Handle being_freed{};

  std::shared_ptr<Circle> circle;
};
using CommCircle = CircleAttribute<MPI_Comm, &Mpi::Comm_get_attr, &Mpi::Comm_set_attr>;
using WindowCircle = CircleAttribute<MPI_Win, &Mpi::Win_get_attr, &Mpi::Win_set_attr>;

template <typename Function, typename Handle>
Circle::Group group_from(Function function, Handle handle) {
  return std::make_shared<OwnedGroup>(query<MPI_Group>(function, handle));
}

Circle* circle_of_comm(MPI_Comm comm, std::uint64_t origin) {
  if (!may_ask_about(comm, mpi().comm_null)) return nullptr;
  return CommCircle::find_or_attach(comm, all_circles->comm_key.get(), [=] {
    const bool is_inter = query<int>(mpi().Comm_test_inter, comm) != 0;
    return std::make_shared<Circle>(group_from(is_inter ? mpi().Comm_remote_group : mpi().Comm_group, comm),
                                    is_inter, comm == mpi().comm_world, origin);
  });
}

Circle* circle_of_window(MPI_Win window, std::uint64_t origin) {
  if (!may_ask_about(window, mpi().win_null)) return nullptr;
  return WindowCircle::find_or_attach(window, all_circles->window_key.get(), [=] {
    return std::make_shared<Circle>(group_from(mpi().Win_get_group, window), false, false, origin);
  });
}

int translated(MPI_Group from, int rank) {
  int in_world = MPI_UNDEFINED;
  check(mpi().Group_translate_ranks(from, 1, &rank, all_circles->group.get(), &in_world));
  return in_world;
}

}  // namespace

void Circle::open_all(MPI_Comm world, Layout layout) {
  int window_key = 0;
  check(mpi().Win_create_keyval(never_copy<MPI_Win>, WindowCircle::forget, &window_key, nullptr));
  all_circles = new AllCircles{std::move(layout), query<int>(mpi().Comm_rank, world),
                               OwnedGroup(query<MPI_Group>(mpi().Comm_group, world)),
                               make_comm_key(CommCircle::copy, CommCircle::forget),
                               Owned<int, &Mpi::Win_free_keyval>(window_key)};
}

void Circle::close_all() {
  // The MPI deletes the last attributes when it takes no more calls.
  std::vector<Group> groups;
  {
    const std::lock_guard lock(all_circles->listing);
    for (const auto& [id, circle] : all_circles->live) groups.push_back(circle->peers_);
  }
  for (const Group& group : groups) *group = {};
  all_circles->group = {};
  all_circles->comm_key = {};
  all_circles->window_key = {};
}

std::vector<std::uint64_t> Circle::live_ids() {
  const std::lock_guard lock(all_circles->listing);
  std::vector<std::uint64_t> ids;
  for (const auto& [id, circle] : all_circles->live) {
    if (ids.size() == kMostListedCircles) break;
    ids.push_back(id);
  }
  return ids;
}

Circle* Circle::of_comm(MPI_Comm comm) { return circle_of_comm(comm, 0); }
Circle* Circle::of_window(MPI_Win window) { return circle_of_window(window, 0); }

void Circle::adopt_comm(MPI_Comm comm, std::uint64_t origin) {
  CommCircle::being_freed = {};
  circle_of_comm(comm, origin);
}

void Circle::adopt_window(MPI_Win window, std::uint64_t origin) {
  WindowCircle::being_freed = {};
  circle_of_window(window, origin);
}

void Circle::expect_copy(std::uint64_t origin) { origin_of_expected_copy = origin; }

// One call, such as a split, can make several circles, which their first and last members tell apart.
Circle::Circle(Group peers, bool is_inter, bool has_world_order, std::uint64_t origin)
    : peers_(std::move(peers)),
      is_inter_(is_inter),
      has_world_order_(has_world_order || peers_->get() == all_circles->group.get()),
      size_(query<int>(mpi().Group_size, peers_->get())) {
  id_ = hash_word(origin, size_);
  for (const int member : {0, size_ - 1})
    id_ = hash_word(id_, has_world_order_ ? member : translated(peers_->get(), member));
  const std::lock_guard lock(all_circles->listing);
  all_circles->live.emplace(id_, this);
}

Circle::~Circle() {
  all_circles->translations -= translations_.size();
  const std::lock_guard lock(all_circles->listing);
  const auto [first, last] = all_circles->live.equal_range(id_);
  all_circles->live.erase(
      std::find_if(first, last, [this](const auto& entry) { return entry.second == this; }));
}

std::shared_ptr<Circle> Circle::copy(std::uint64_t origin) const {
  return std::make_shared<Circle>(peers_, is_inter_, has_world_order_, origin);
}

std::int32_t Circle::world_rank_of(int peer) {
  if (has_world_order_) return peer;
  std::call_once(has_translations_, [this] {
    const std::size_t all = std::bit_ceil(static_cast<std::size_t>(size_));
    const bool has_room = all_circles->translations + all <= kMostTranslations;
    translations_ = std::vector<std::atomic<std::uint64_t>>(has_room ? all : kFewTranslations);
    all_circles->translations += translations_.size();
  });
  std::atomic<std::uint64_t>& place = translations_[peer & (translations_.size() - 1)];
  const std::uint64_t label = static_cast<std::uint64_t>(peer) + 1;
  std::uint64_t entry = place.load(std::memory_order_relaxed);
  if (entry >> 32U != label) {
    const int rank = translated(peers_->get(), peer);
    entry = label << 32U | static_cast<std::uint32_t>(rank == MPI_UNDEFINED ? kNoPeer : rank);
    place.store(entry, std::memory_order_relaxed);
  }
  return static_cast<std::int32_t>(entry);
}

void Circle::describe_peer(int peer, CallDescription& call) {
  if (peer == MPI_ANY_SOURCE) call.add_peer(kAnyPeer, Locality::none);
  const std::int32_t rank = peer >= 0 && peer < size_ ? world_rank_of(peer) : kNoPeer;
  if (rank == kNoPeer) return;
  const Layout& layout = all_circles->layout;
  call.add_peer(rank, layout.node_of(rank) == layout.node_of(all_circles->rank) ? Locality::on_node
                                                                                : Locality::off_node);
}

void Circle::describe_collective(CallDescription& call) {
  if (!spread_) {
    const Layout& layout = all_circles->layout;
    const std::span neighbours = layout.members(layout.node_of(all_circles->rank));
    std::vector<int> ranks;
    if (size_ <= std::ssize(neighbours)) {
      ranks.resize(neighbours.size());
      check(mpi().Group_translate_ranks(all_circles->group.get(), static_cast<int>(ranks.size()),
                                        neighbours.data(), peers_->get(), ranks.data()));
    }
    const auto here =
        std::count_if(ranks.begin(), ranks.end(), [](int rank) { return rank != MPI_UNDEFINED; });
    spread_ = here == size_ ? Locality::on_node : Locality::off_node;
  }
  call.locality = *spread_;
  if (is_inter_) return;
  call.circle = id_;
  // Twice, since once leaves the top bits of neighbouring calls in step with each other.
  call.instance_key = hash_word(hash_word(id_, ++calls_), 0);
}

int Circle::out_degree(MPI_Comm comm) {
  if (out_degree_) return *out_degree_;
  const int topology = query<int>(mpi().Topo_test, comm);
  int degree = 0;
  if (topology == MPI_CART) degree = 2 * query<int>(mpi().Cartdim_get, comm);
  if (topology == MPI_GRAPH)
    degree = query<int>(mpi().Graph_neighbors_count, comm, query<int>(mpi().Comm_rank, comm));
  if (int in_degree = 0; topology == MPI_DIST_GRAPH)
    query<int>(mpi().Dist_graph_neighbors_count, comm, &in_degree, &degree);
  return *(out_degree_ = degree);
}

}  // namespace carpool::runtime
