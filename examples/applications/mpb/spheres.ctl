; The photonic bands of dielectric spheres on a cubic lattice.
(set! geometry-lattice (make lattice (size 1 1 1)))
(set! geometry (list (make sphere (center 0 0 0) (radius 0.3) (material (make dielectric (epsilon 11))))))
(set! k-points (interpolate 1 (list (vector3 0.1 0 0) (vector3 0.5 0.2 0))))
(set! resolution 32)
(set! num-bands 6)
(set! deterministic? true)
(set! output-epsilon (lambda () false))
(run)
