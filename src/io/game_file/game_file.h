/* A game file as a game like any other. docs/game-files.md gives the formats.
 *
 * game_file.c    the descriptor: options, and callbacks that look up tables.h
 * tables.c       building the tables, with the checks that the formats share
 * hdf5_*.c       HDF5: the file's contents, its shapes and sizes, reading slabs, loading a block
 * csv_*.c        CSV: pieces of the file, cells, labels, the header, the survey, loading a block */
#ifndef AMSA_IO_GAME_FILE_GAME_FILE_H
#define AMSA_IO_GAME_FILE_GAME_FILE_H

#include <amsa/game.h>

extern const amsa_game amsa_game_file;

#endif
