// One-dimensional heat diffusion. Each MPI rank owns one segment of the domain.

#include <mpi.h>
#include <openacc.h>

#include <cstdio>
#include <utility>
#include <vector>

namespace {

constexpr int cell_count = 1 << 22;
constexpr int step_count = 200;

/// Cells 0 and `cell_count + 1` are halo cells: copies of the adjacent ranks' boundary cells.
void exchange_halos(double* values, int left_rank, int right_rank) {
#pragma acc update self(values[1 : 1])
#pragma acc update self(values[cell_count : 1])
  MPI_Sendrecv(&values[1], 1, MPI_DOUBLE, left_rank, 0, &values[cell_count + 1], 1, MPI_DOUBLE,
               right_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&values[cell_count], 1, MPI_DOUBLE, right_rank, 1, &values[0], 1, MPI_DOUBLE,
               left_rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma acc update device(values[0 : 1])
#pragma acc update device(values[cell_count + 1 : 1])
}

void diffuse_heat(const double* current, double* next) {
#pragma acc parallel loop present(current[0 : cell_count + 2], next[0 : cell_count + 2])
  for (int i = 1; i <= cell_count; ++i)
    next[i] = (current[i - 1] + (2 * current[i]) + current[i + 1]) / 4;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int rank_count = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  if (const int gpu_count = acc_get_num_devices(acc_device_nvidia); gpu_count > 0)
    acc_set_device_num(rank % gpu_count, acc_device_nvidia);

  std::vector<double> first(cell_count + 2, rank);
  std::vector<double> second = first;
  double* current = first.data();
  double* next = second.data();
#pragma acc enter data copyin(current[0 : cell_count + 2], next[0 : cell_count + 2])
  for (int step = 0; step < step_count; ++step) {
    exchange_halos(current, rank > 0 ? rank - 1 : MPI_PROC_NULL,
                   rank + 1 < rank_count ? rank + 1 : MPI_PROC_NULL);
    diffuse_heat(current, next);
    std::swap(current, next);
  }
#pragma acc exit data copyout(current[0 : cell_count + 2]) delete (next[0 : cell_count + 2])
  std::printf("rank %d ends at %.3f\n", rank, current[cell_count]);
  MPI_Finalize();
}
