! The vibrations of a chain of unequal masses, and how far they spread: normal_modes [MASSES]
program normal_modes
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: modes(:, :), masses(:), squares(:), work(:)
  integer, allocatable :: iwork(:)
  real(dp) :: wanted(1)
  integer :: n, i, j, info, iwanted(1)
  character(len=32) :: word
  external :: dsyevd

  n = 4000
  if (command_argument_count() > 0) then
    call get_command_argument(1, word)
    read (word, *) n
  end if
  allocate (modes(n, n), squares(n))
  masses = [(1 + modulo(real(i, dp)**2*sqrt(2.0_dp), 1.0_dp), i=1, n)]

  ! Every pair is joined by a spring that weakens with the cube of their distance, and each mass is tethered.
  do j = 1, n
    modes(:, j) = [(-1/real(max(1, abs(i - j)), dp)**3, i=1, n)]
    modes(j, j) = -sum(modes(:, j))
    modes(:, j) = modes(:, j)/sqrt(masses*masses(j))
  end do

  call dsyevd('V', 'L', n, modes, n, squares, wanted, -1, iwanted, -1, info)
  allocate (work(int(wanted(1))), iwork(iwanted(1)))
  call dsyevd('V', 'L', n, modes, n, squares, work, size(work), iwork, size(iwork), info)
  if (info /= 0) error stop 'dsyevd did not converge'

  print '(a, 2f10.6)', 'lowest and highest frequency:', sqrt(squares([1, n]))
  print '(a, f10.3)', 'masses that move in a typical mode:', n/sum(modes**4)
end program normal_modes
