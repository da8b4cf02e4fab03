/* On SIGTERM, rank 0 takes four seconds to save, which is longer than any launcher
 * would wait. The others leave at once, and without MPI_Finalize. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t stopped;

static void stop(int signal) { stopped = signal; }

int main(int argc, char **argv) {
    int rank, ranks, one = 1;

    MPI_Init(&argc, &argv);
    signal(SIGTERM, stop);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d is ready\n", rank, ranks);
    fflush(stdout);
    while (!stopped) {
        usleep(10000);
    }
    if (rank != 0) {
        return 1;
    }
    for (int step = 0; step < 20; step++) {
        puts("saving");
        fflush(stdout);
        usleep(200000);
    }
    FILE *saved = fopen("saved", "w");
    return saved == NULL || fprintf(saved, "%d ranks\n", ranks) < 0 || fclose(saved) != 0;
}
