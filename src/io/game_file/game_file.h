/* A game file as a game like any other. docs/game-files.md gives the formats.
 *
 * game_file.c    the descriptor: options, and callbacks that look up tables.h
 * tables.c       building the tables, with the checks that the formats share
 * hdf5_*.c       HDF5: arrays in either axis order, the file's layout, loading a block of states
 * csv_*.c        CSV: cells, labels, the table */
#ifndef AMSA_IO_GAME_FILE_GAME_FILE_H
#define AMSA_IO_GAME_FILE_GAME_FILE_H

#include <amsa/game.h>

extern const amsa_game amsa_game_file;

#endif
