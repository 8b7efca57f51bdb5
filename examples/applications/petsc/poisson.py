"""Solves Poisson's equation on a square grid with PETSc's conjugate gradients, for a few right-hand sides."""

from petsc4py import PETSc

SIDE, SOLVES = 128, 12
grid = PETSc.DMDA().create([SIDE, SIDE], stencil_width=1, stencil_type="star")
matrix = grid.createMatrix()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
(first_x, end_x), (first_y, end_y) = grid.getRanges()
for y in range(first_y, end_y):
    for x in range(first_x, end_x):
        row.index = (x, y)
        for across, up, weight in ((0, 0, 4), (1, 0, -1), (-1, 0, -1), (0, 1, -1), (0, -1, -1)):
            if 0 <= x + across < SIDE and 0 <= y + up < SIDE:
                column.index = (x + across, y + up)
                matrix.setValueStencil(row, column, weight)
matrix.assemble()

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=1e-10)
solution, source = matrix.createVecs()
source.set(1)
for _ in range(SOLVES):
    solver.solve(source, solution)
    solution.copy(source)
    source.normalize()
PETSc.Sys.Print(f"RESULT {solution.norm():.17g} {solver.getResidualNorm():.17g}")
