/* A second compilation unit. */
int other_unit(int size);

int other_unit(int size)
{
    return size * 7;
}
